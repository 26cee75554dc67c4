"""What a text holds in an encoding: escaped letters, which a search reads, and files."""

import re

# Nobody looks for the middle of an encoded file, in which any short name turns up by chance.
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])([A-Za-z0-9+/]{200})[A-Za-z0-9+/]+")
_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|\\[nrt]")


def without_files(text: str) -> str:
    return _BASE64.sub(r"\1", text)


def unescaped(text: str) -> str:
    """JSON inside a text spells a line break, and often any letter but ASCII's, as an escape."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)


def to_search(text: str) -> str:
    """A backslash may or may not begin an escape, so such a text is given both ways."""
    text = without_files(text)
    return f"{text}\n{unescaped(text)}" if "\\" in text else text
