import json
import random

import pytest

from agents.readers import changes, feeds

RSS = """<?xml version="1.0" encoding="windows-1251"?>
<!-- <html> --><rss version="2.0"><channel><title>Новости</title><item>
<guid isPermaLink="false">7</guid><link>/posts/7</link><title>Счёт &amp; итог</title>
<description><![CDATA[<p>One</p><script>no()</script><p>Two</p>]]></description>
<pubDate>Tue, 03 Jun 2025 11:39:21 +0200</pubDate></item></channel></rss>"""
ATOM = """\ufeff<feed xmlns="http://www.w3.org/2005/Atom"><title>Новости</title><entry>
<id>7</id><link href="posts/7"/><title type="html">Счёт &amp;amp; &lt;b>итог&lt;/b></title>
<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>One</p><p>Two</p></div></content>
<updated>2025-06-03T09:39:21Z</updated></entry></feed>"""
ITEM = {
    "id": 7,
    "url": "https://example.org/posts/7",
    "title": "Счёт & итог",
    "content_html": "<p>One<p>Two",
    "date_published": "2025-06-03T10:39:21+01:00",
}
JSON = {"version": "https://jsonfeed.org/version/1.1", "title": "Новости", "items": [ITEM, None]}


def read(data, kind="text/html", earlier=""):
    parts = feeds.read(data, kind, "https://example.org/feed", earlier)
    return {name: value for part in parts for name, value in part.items()}


@pytest.mark.parametrize("data", [RSS.encode("cp1251"), ATOM.encode(), json.dumps(JSON).encode()])
def test_each_format_gives_the_same_entry_whatever_type_it_is_served_as(data):
    found = read(data)
    assert found["title"] == "Новости"
    assert found["entries"] == [
        {
            "id": "7",
            "url": "https://example.org/posts/7",
            "title": "Счёт & итог",
            "text": "One\n\nTwo",
            "author": "",
            "published": "2025-06-03T09:39:21+00:00",
            "tags": [],
            "enclosures": [],
        }
    ]


def test_an_entity_reads_no_file(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden words")
    doctype = f'<!DOCTYPE rss [<!ENTITY x SYSTEM "file://{secret}">]>'
    data = f"{doctype}<rss><channel><item><title>A &x;</title></item></channel></rss>"
    found = read(data.encode())
    assert len(found["entries"]) == 1
    assert "hidden words" not in str(found)


def test_a_page_is_its_words_alone():
    page = b'<h1>Prices</h1><script>now=1</script><p>Tea <a href="/buy?t=8231">5 EUR</a>'
    found = read(page, earlier="# Prices\nTea 4 EUR")
    assert found["diff"].splitlines() == [" # Prices", "-Tea 4 EUR", "+Tea 5 EUR"]


def test_a_difference_shows_the_changes_among_a_few_other_lines():
    old = [*"abcdefghijkl"]
    assert changes.between(old, [*"aBcdefghijl"]).split("\n") == [
        *(" a", "-b", "+B", " c", " d", "…", " i", " j", "-k", " l")
    ]


def test_a_difference_leads_from_the_old_text_to_the_new(monkeypatch):
    monkeypatch.setattr(changes, "CONTEXT", 20)
    chance = random.Random(1)
    for _ in range(300):
        old, new = (chance.choices("abcd", k=chance.randrange(9)) for _ in range(2))
        lines = changes.between(old, [*new, "end"]).split("\n")
        assert [line[1:] for line in lines if line[0] != "+"] == old
        assert [line[1:] for line in lines if line[0] != "-"] == [*new, "end"]


def test_a_picture_is_neither():
    assert "image/png" in read(b"\x89PNG", "image/png")["problem"]
