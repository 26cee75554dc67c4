"""Fetches a mail that is too large without its files' content: its headers, parts and text."""

from itertools import takewhile
from typing import Any

from imapclient import IMAPClient

from agents.readers import mime

LONGEST_PART = 1_000_000
MOST_PARTS = 200
MOST_BYTES = 10_000_000


class Outline:
    def __init__(self, client: IMAPClient, uid: int) -> None:
        self._client, self._uid = client, uid
        self._parts_left, self._bytes_left = MOST_PARTS, MOST_BYTES

    def fetch(self) -> bytes:
        structure = self._client.fetch([self._uid], ["BODYSTRUCTURE"])[self._uid][b"BODYSTRUCTURE"]
        return self._message(structure, "")

    def _message(self, structure: Any, prefix: str) -> bytes:
        """IMAP numbers the parts of a multipart from 1, and calls the body of any other mail 1."""
        head = self._section(f"{prefix}HEADER")
        return head + self._body(head, structure, prefix, own=f"{prefix}1")

    def _body(self, head: bytes, structure: Any, prefix: str, *, own: str) -> bytes:
        if prefix.count(".") >= mime.MAX_DEPTH:
            return b""
        part = mime.parse_head(head)
        if children := _children(structure):
            delimiter = f"\r\n--{part.get_boundary()}".encode(errors="surrogateescape")
            pieces = []
            for number, child in enumerate(children, 1):
                if self._parts_left > 0:
                    pieces += [delimiter, b"\r\n", self._part(child, f"{prefix}{number}")]
            return b"".join([*pieces, delimiter, b"--\r\n"])
        if part.media_type == "message/rfc822" and _encloses_mail(structure):
            return self._message(structure[8], f"{own}.")
        is_file = part.get_content_disposition() == "attachment"
        is_text = part.media_type.startswith(("text/", "message/")) and not is_file
        return self._section(own) if is_text or part.media_type == "text/calendar" else b""

    def _part(self, structure: Any, number: str) -> bytes:
        self._parts_left -= 1
        head = self._section(f"{number}.MIME")
        return head + self._body(head, structure, f"{number}.", own=number)

    def _section(self, name: str) -> bytes:
        most = LONGEST_PART if self._bytes_left > 0 else 10_000
        fetched = self._client.fetch([self._uid], [f"BODY.PEEK[{name}]<0.{most}>"])[self._uid]
        content: bytes = fetched.get(f"BODY[{name}]<0>".encode()) or b""
        self._bytes_left -= len(content)
        # Whole lines only, since half a line of base64 cannot be decoded.
        return content if len(content) < most else content.rpartition(b"\n")[0] or content


def _children(structure: Any) -> list[Any]:
    """A multipart's structure begins with its parts, which IMAPClient may have put in a list."""
    if isinstance(structure[0], list):
        return structure[0]
    return [*takewhile(lambda item: isinstance(item, tuple), structure)]


def _encloses_mail(structure: Any) -> bool:
    return len(structure) > 8 and isinstance(structure[8], tuple)
