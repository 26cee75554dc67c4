"""Which reader opens which kind of file. A new kind is one module and one line here."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager

from agents.readers.files import media_types
from agents.readers.files.attached import MAX_BYTES, TOO_LARGE
from agents.readers.files.contents import DAMAGED, LOCKED, Contents, Member, Unreadable

READERS = {
    media_types.PDF: "pdf:read",
    media_types.DOCX: "word:read",
    **dict.fromkeys([media_types.XLSX, media_types.XLS, media_types.ODS], "sheets:read"),
    media_types.ZIP: "archives:read",
    media_types.MAIL: "attached_mail:read",
    "text/plain": "text:read",
    "text/html": "text:read_html",
    "text/calendar": "text:read_calendar",
    **{
        f"image/{name}": "pictures:read"
        for name in ("jpeg", "png", "apng", "gif", "webp", "tiff", "bmp", "avif")
    },
}


def open_file(data: bytes, charset: str) -> Contents:
    """Raises Unreadable."""
    media_type = media_types.of(data)
    if media_type == media_types.LOCKED_OFFICE:
        raise Unreadable(LOCKED)
    if media_type not in READERS:
        raise Unreadable(f"navi has no reader for its type, {media_type}")
    reader = pkgutil.resolve_name(f"{__package__}.{READERS[media_type]}")
    with as_damage():
        contents: Contents = reader(data, charset)
    return contents


def open_member(member: Member, charset: str = "") -> Contents:
    if member.size > MAX_BYTES:
        raise Unreadable(f"unpacked, {TOO_LARGE}")
    with as_damage():
        return open_file(member.open(), charset or member.charset)


@contextmanager
def as_damage() -> Iterator[None]:
    """Given bad bytes, these libraries raise errors of every kind."""
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception:
        raise Unreadable(DAMAGED) from None
