import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from difflib import unified_diff
from pathlib import Path

import pytest
from django import forms
from django.core.paginator import Paginator
from django.template import Context, Template, TemplateSyntaxError
from django.template.loader import render_to_string
from django.test import RequestFactory

TEMPLATES = Path(__file__).parents[3] / "templates"


def render(source, path="/", **values):
    # Without context processors, so that no database is needed.
    context = Context(values)
    context.request = RequestFactory().get(path)
    return Template("{% load ui %}" + source).render(context)


def markdown(text):
    return render("{{ text|markdown }}", text=text)


def test_every_icon_that_a_template_names_is_drawn():
    sources = "".join(path.read_text() for path in TEMPLATES.rglob("*.html"))
    names = set(re.findall(r'(?:{% icon |\bicon=)"([\w-]+)"', sources))
    assert names
    for name in names:
        assert '<path d="m' in render("{% icon name %}", name=name).lower()


def test_an_unknown_icon_is_named_in_the_error():
    with pytest.raises(TemplateSyntaxError, match="unicorn"):
        render('{% icon "unicorn" %}')


def test_no_template_has_what_the_content_security_policy_blocks():
    blocked = re.compile(r'\sstyle="|<style|\son[a-z]+="|hx-on|<script(?![^>]*\ssrc=)')
    assert [path for path in TEMPLATES.rglob("*.html") if blocked.search(path.read_text())] == []


def test_the_server_error_page_needs_no_request():
    assert "Something went wrong" in render_to_string("500.html")


@pytest.mark.parametrize(
    ("path", "url", "marked"),
    [
        ("/app/rules", "/app/rules", True),
        ("/app/rules/7", "/app/rules", True),
        ("/app/rules/7/", "/app/rules/", True),
        ("/app/rulesets", "/app/rules", False),
        ("/app/rules", "", False),
    ],
)
def test_a_link_is_current_at_or_below_its_address(path, url, marked):
    assert bool(render("{% current url %}", path=path, url=url)) is marked


def test_html_in_markdown_is_shown_as_text():
    assert markdown("<script>x()</script> **ok**") == (
        "<p>&lt;script&gt;x()&lt;/script&gt; <strong>ok</strong></p>\n"
    )


def test_an_image_becomes_a_link():
    assert markdown("![load](https://example.com/a.png)") == (
        '<p><a href="https://example.com/a.png" rel="noopener noreferrer nofollow">'
        "Image: load</a></p>\n"
    )


@pytest.mark.parametrize("address", ["JavaScript:x()", "data:image/png;base64,AA", "ssh://host"])
@pytest.mark.parametrize("form", ["[a]({})", "![a]({})", "<{}>"])
def test_only_web_and_mail_addresses_are_linked(form, address):
    assert "href" not in markdown(form.format(address))


def test_table_columns_align_without_a_style_attribute():
    html = markdown("| n |\r\n|--:|\r\n| 1 |")
    assert '<td align="right">1</td>' in html
    assert "style" not in html


def test_json_is_indented_readable_and_escaped():
    assert render("{{ value|pretty_json }}", value=["<ж>"]) == "[\n  &quot;&lt;ж&gt;&quot;\n]"


def test_a_diff_drops_its_file_names_but_not_lines_that_resemble_them():
    text = "\n".join(unified_diff(["-- a", "same"], ["++ <b>", "same"], "old", "new", lineterm=""))
    html = render("{% diff text %}", text=text)
    assert re.findall(r"<(ins|del)[^>]*>(.*?)<", html) == [("del", "-- a"), ("ins", "++ &lt;b&gt;")]
    assert "old" not in html


def test_a_diff_shows_a_gap_in_place_of_line_numbers():
    text = "\n".join(unified_diff([*"abcdefghijk"], [*"AbcdefghijK"], lineterm=""))
    html = render("{% diff text %}", text=text)
    assert re.findall(r'"diff-note">(.*?)<', html) == ["…"]


def test_an_empty_diff_says_so():
    assert "No changes" in render('{% diff "" %}')


@pytest.mark.parametrize(
    ("age", "text"),
    [
        (timedelta(seconds=59), "just now"),
        (timedelta(minutes=59), "59m ago"),
        (timedelta(hours=25), "1d ago"),
        (timedelta(hours=-3), "in 3h"),
        (timedelta(days=10), "10 Jun"),
        (timedelta(days=365), "20 Jun 2025"),
    ],
)
def test_a_moment_is_told_from_now(monkeypatch, age, text):
    now = datetime(2026, 6, 20, 12, tzinfo=UTC)
    monkeypatch.setattr("django.utils.timezone.now", lambda: now)
    assert render("{{ moment|ago }}", moment=now - age).endswith(f">{text}</time>")


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("ago", None, "never"),
        ("compact", None, "—"),
        ("compact", 999, "999"),
        ("compact", 12_340, "12.3k"),
        ("compact", 999_999, "1M"),
        ("money", None, "unknown"),
        ("money", 0, "$0.00"),
        ("money", 0.00001, "&lt;$0.0001"),
        ("money", Decimal("0.0042"), "$0.0042"),
        ("money", 1234.5, "$1,234.50"),
        ("duration", None, "—"),
        ("duration", 0.042, "42ms"),
        ("duration", 2.44, "2.4s"),
        ("duration", 59.99, "1m 0s"),
        ("duration", timedelta(minutes=125), "2h 5m"),
    ],
)
def test_figures_are_short(name, value, text):
    assert render("{{ value|" + name + " }}", value=value) == text


def test_a_refused_form_keeps_its_input_and_ties_errors_to_fields():
    class Budget(forms.Form):
        tokens = forms.IntegerField(help_text="Per day")
        busy = forms.ChoiceField(choices=[("queue", "Queue\nIn order")], widget=forms.RadioSelect)

    html = render('{% include "ui/form.html" %}', form=Budget({"tokens": "many"}), csrf_token="t")
    assert 'value="many"' in html
    assert "<small>In order</small>" in html
    described_by = " ".join(re.findall(r'aria-describedby="(.*?)"', html)).split()
    assert set(described_by) == {"id_tokens_helptext", "id_tokens_error", "id_busy_error"}
    assert all(f'id="{name}"' in html for name in described_by)


def test_pagination_keeps_the_filters():
    page = Paginator(range(30), 10).page(2)
    html = render('{% include "ui/pagination.html" %}', path="/?status=held&page=2", page=page)
    assert re.findall(r'href="(.*?)"', html) == [
        "?status=held&amp;page=1",
        "?status=held&amp;page=3",
    ]
