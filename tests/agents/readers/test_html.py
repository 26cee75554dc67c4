import pytest

from agents.readers import bounded, html, web_pages
from tests import documents

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<h2>Due</h2><p>in<b>voice</b>\n  7<br>now", "## Due\n\ninvoice 7\nnow"),
        ("<ol start=3><li>a<ul><li><p>b</ul><li>c</ol>d", "3. a\n\n  - b\n\n4. c\nd"),
        ("<table><tr><th>a<th>b<th>c<tr><td>1<td><td>3<tr><td><td>2", "a | b | c\n1 | | 3\n| 2"),
        ("<table><tr><td colspan=1000>a<td rowspan=1000>b", "a | b"),
        ("<a href='/a b'> pay <i>now</i> </a>!<a href=/x></a>", "[pay now](/a%20b) !"),
        ("<a href=/pay><img alt=Pay></a><a href='#top'>up</a>", "[Pay](/pay) up"),
        ("<s>9</s> 10<sup>2</sup><input value=Go><input type=hidden value=x>", "~~9~~ 10^2 Go"),
        ("yes<blockquote>may I?</blockquote>", "yes\n\n> may I?"),
        ("a<pre>if x:\n  y</pre>", "a\n\nif x:\n  y"),
        ("<style>p{}</style><script>x</script><!-- y -->a&nbsp;&zwnj;&nbsp;&#847; b", "a b"),
        ("<p>a</p></body></html>footer", "a\n\nfooter"),
        ("<?xml version='1.0' encoding='koi8-r'?><p>é&zwnj;é", "é\u200cé"),
        ("<template><p>x<img alt=y></template><![if !mso]>a<![endif]>", "a"),
        ("", ""),
    ],
)
def test_html_becomes_markdown(source, text):
    assert html.as_text(source.encode()) == text


@pytest.mark.parametrize(
    ("head", "charset"),
    [
        ("<meta charset=GB2312>", ""),
        ("<meta http-equiv=content-type content='text/html; charset=gb2312'>", "nonsense"),
        ("<meta charset=utf-8>", "gb2312"),
    ],
)
def test_the_charset_is_the_one_that_came_with_the_page_or_else_its_own(head, charset):
    assert html.as_text(f"{head}朱镕基".encode("gbk"), charset) == "朱镕基"


def test_unclosed_tags_lose_nothing():
    assert html.as_text(b"<ul><li><div>x" * 5000).count("x") == 5000


@pytest.mark.parametrize(
    ("part", "text"),
    [
        ("<div><a href=/x><b>one</b> <i>two</i></a>", "[one two](/x)"),
        ("<font>Prices<table><tr><td>a<td>b</table>", "Prices\n\na | b"),
        ("<div>Seen<script>if (a<b) hide('<i>x</i>')</script>", "Seen"),
    ],
)
def test_a_sloppy_page_keeps_its_links_and_its_gaps(part, text):
    assert html.as_text(part.encode() * 1500).split() == text.split() * 1500


@pytest.mark.parametrize(("misplaced", "count"), [(b"</span>", 60_000), (b"<body>", 200_000)])
def test_misplaced_tags_among_unclosed_ones_stay_within_the_limits(misplaced, count):
    page = b"<span><table>" + b"<b>x" * count + misplaced * count + b"<a href=/pay>Pay</a>"
    assert web_pages.as_text(page) == "x" * count + "[Pay](/pay)"


def test_a_long_script_comment_or_address_is_read_as_one():
    long = "a<b" * 1000
    page = f"<script>{long}</script><!--{long}--><a href='{long}'>é</a>"
    assert html.as_text(page.encode()) == f"[é]({long})"


def test_a_page_that_takes_too_long_says_so(monkeypatch):
    monkeypatch.setattr(bounded, "MAX_SECONDS", 1)
    assert web_pages.as_text(documents.slow_html().encode()) == (
        "[This page could not be read, because reading it takes over 1 s.]"
    )
