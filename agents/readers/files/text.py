"""Plain text, CSV, HTML and calendar files."""

import re

from agents.readers import charsets
from agents.readers.files.contents import Contents
from agents.text import unix_newlines

ASSUMED_CHARSET = (
    "It is not in UTF-8 and names no charset, so it was read as windows-1252. "
    "If its letters look wrong, read it again with another charset."
)

_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


def read(data: bytes, charset: str) -> Contents:
    text, remark = _decoded(data, charset)
    return Contents(_COLOURS.sub("", unix_newlines(text)), remark=remark)


def read_html(data: bytes, charset: str) -> Contents:
    from agents.readers import html

    return Contents(html.as_text(data, charset))


def read_calendar(data: bytes, charset: str) -> Contents:
    from agents.readers import invitations

    text, remark = _decoded(data, charset)
    return Contents(invitations.as_text(unix_newlines(text).strip()), remark=remark)


def _decoded(data: bytes, charset: str) -> tuple[str, str]:
    """Mail programs call any text file UTF-8 or ASCII, so those two labels prove nothing."""
    if charsets.codec_of(charset) not in ("", "utf-8") and "ascii" not in charset.lower():
        return charsets.decode(data, charset), ""
    text = charsets.decode(data)
    wrong = text.count("\N{REPLACEMENT CHARACTER}")
    right = len(text) - len(text.encode("ascii", "ignore")) - wrong
    if wrong <= right:
        return text, ""
    return charsets.decode(data, "windows-1252"), ASSUMED_CHARSET
