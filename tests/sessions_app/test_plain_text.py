import pytest

from sessions_app.plain_text import from_markdown


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("## Disk\n**db-1** is _nearly_ full: `df -h`", "Disk\ndb-1 is nearly full: df -h"),
        ("Do:\n- one\n  * inner\n- two\n\n3. three", "Do:\n• one\n  • inner\n• two\n\n3. three"),
        (
            "[Log](https://a.example/x) <https://b.example>",
            "Log (https://a.example/x) https://b.example",
        ),
        ("Run\n\n```sh\n# **all**\nls\n```\n\n---\n\n> Done", "Run\n\n# **all**\nls\n\nDone"),
        ("| Host | Use |\n|---|--:|\n| db | **93%** |", "Host · Use\ndb · 93%"),
        ("这是**重要**的", "这是重要的"),
    ],
)
def test_markdown_becomes_text_that_lacks_nothing(markdown, text):
    assert from_markdown(markdown) == text


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and 2**10 or 2**20",
        "See __init__.py, my_long_name and /var/*/log/*/old",
        r"\\server\share\_x <b>bold</b> ?a=1&copy;",
        "One\n\n[1]: https://a.example\nThree",
        "---",
        ">" * 200 + " deep",
        "*a " * 500 + "b* " * 500,
    ],
    ids=range(7),
)
def test_text_that_only_resembles_markdown_stays(text):
    assert from_markdown(text) == text
