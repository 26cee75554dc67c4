"""Splits a mail or a multipart form into its parts, with the standard library's parser.

That parser recurses into nested parts, and its modern policy takes quadratic time over a header.
So the nesting is limited here, and headers are decoded here.
"""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesFeedParser
from email.policy import Compat32
from functools import cached_property
from itertools import count, groupby
from typing import Any, cast

from agents.readers import charsets

MAX_DEPTH = 30

_CHUNK = 65_536
_LONGEST_HEADER = 100_000
_MOST_PARAMETERS = 50
_ENCODED_WORD = re.compile(r"=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?=")
_RUN_OF_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD.pattern}(?:\s*{_ENCODED_WORD.pattern})*")


class TooManyParts(ValueError):
    pass


class Part(Message):
    depth = 0

    @cached_property
    def media_type(self) -> str:
        return "".join(super().get_content_type().split()[:1])

    @property
    def parts(self) -> list["Part"]:
        return cast(list[Part], self.get_payload()) if self.is_multipart() else []

    @property
    def content(self) -> bytes:
        """Without its transfer encoding."""
        if self.header("Content-Transfer-Encoding").lower() == "base64" and not self.parts:
            return _from_base64(cast(str, self._payload or ""))  # type: ignore[attr-defined]
        return cast(bytes | None, self.get_payload(decode=True)) or b""

    @property
    def is_too_deep(self) -> bool:
        return self.depth >= MAX_DEPTH and self.media_type.startswith(("multipart/", "message/"))

    @cached_property
    def enclosed(self) -> "Part | None":
        """The mail that this part forwards."""
        if self.media_type not in ("message/rfc822", "message/global") or self.is_too_deep:
            return None
        return parse(self.content, depth=self.depth + 1)

    @cached_property
    def filename(self) -> str:
        name = self.parameter("filename", "Content-Disposition") or self.parameter("name")
        return decode_words(name)

    def leaves(self) -> Iterator["Part"]:
        if not self.is_multipart():
            yield self
        for part in self.parts:
            yield from part.leaves()

    def header(self, name: str) -> str:
        """Its encoded words are left as they are, since they may hide commas and brackets."""
        return _from_bytes(self.get(name, ""))

    def parameter(self, name: str, header: str = "Content-Type") -> str:
        value = self.get_param(name, "", header)
        if isinstance(value, tuple):
            charset, _, text = value
            return charsets.decode(text.encode("latin-1", "surrogateescape"), charset or "")
        return _from_bytes(value)

    # The parser calls the rest.

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        super().attach(payload)

    def get_content_type(self) -> str:
        """The parser leaves whole what is given this type. It would misread an encoded mail."""
        is_left_whole = self.is_too_deep or self.media_type.startswith("message/")
        return "application/octet-stream" if is_left_whole else self.media_type

    def get_boundary(self, failobj: Any = None) -> Any:
        value = self.get_param("boundary", "")
        return (value[2] if isinstance(value, tuple) else value).rstrip() or failobj

    def get_param(self, param: str, failobj: Any = None, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().get_param(param, failobj, *args, **kwargs)
        except (TypeError, ValueError):  # on wrongly numbered pieces, as in name*=a; name*0=b
            return failobj


class _Policy(Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        value = re.sub("[\r\n]", "", value[:_LONGEST_HEADER]).strip()
        if name.lower().startswith("content-"):
            # Each semicolon makes the standard library read the header again.
            return ";".join(value.split(";")[:_MOST_PARAMETERS])
        return value


def parse(raw: bytes, *, depth: int = 0, most_parts: int | None = None) -> Part:
    """Any bytes make a part. Raises TooManyParts."""
    made = count()

    def new_part(policy: Any) -> Part:
        if most_parts is not None and next(made) > most_parts:
            raise TooManyParts
        part = Part(policy)
        part.depth = depth
        return part

    parser = BytesFeedParser(policy=_Policy(message_factory=new_part))
    # Given all at once, it would hold several more copies.
    for start in range(0, len(raw), _CHUNK):
        parser.feed(raw[start : start + _CHUNK])
    return cast(Part, parser.close())


def parse_head(raw: bytes) -> Part:
    """The headers alone, however much follows them."""
    end = re.search(rb"\n\r?\n", raw)
    return parse(raw[: end.end()] if end else raw)


def decode_words(header: str) -> str:
    """Decodes the words of a header that are written like =?utf-8?q?caf=C3=A9?=."""
    return _RUN_OF_ENCODED_WORDS.sub(_decode_run, header)


def _decode_run(run: re.Match[str]) -> str:
    """Neighbours are decoded together, since senders split a character between two of them."""
    try:
        words = [decode_header(word)[0] for word in _ENCODED_WORD.findall(run[0])]
    except HeaderParseError:
        return run[0]
    return "".join(
        # A language may follow the charset, as in utf-8*en.
        charsets.decode(b"".join(data for data, _ in alike), (label or "").partition("*")[0])
        for label, alike in groupby(words, key=lambda word: word[1])
    )


def _from_bytes(parsed: str) -> str:
    """The parser keeps each byte that is not ASCII as a surrogate."""
    return charsets.decode(parsed.encode("utf-8", "surrogateescape"))


def _from_base64(text: str) -> bytes:
    """Some senders pad each line, and the standard library would stop at the first padding."""
    runs = re.sub("[^A-Za-z0-9+/=]+", "", text).split("=")
    # One character alone is less than a byte.
    return b"".join(a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + "==") for run in runs)
