"""The members of a ZIP."""

from contextlib import suppress
from functools import partial
from io import BytesIO
from zipfile import ZipFile, ZipInfo

from agents.readers.files.contents import LOCKED, Contents, Member, Unreadable

_IS_ENCRYPTED, _NAME_IS_UTF_8 = 0x1, 0x800


def read(data: bytes, charset: str) -> Contents:
    archive = ZipFile(BytesIO(data))
    members = [
        Member(_name(entry), entry.file_size, partial(_unpack, archive, entry))
        for entry in archive.infolist()
        if not entry.is_dir() and not entry.filename.startswith("__MACOSX/")
    ]
    return Contents("" if members else "It holds no files.", members=members)


def _name(entry: ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without saying so."""
    if not entry.flag_bits & _NAME_IS_UTF_8:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _unpack(archive: ZipFile, entry: ZipInfo) -> bytes:
    if entry.flag_bits & _IS_ENCRYPTED:
        raise Unreadable(LOCKED)
    try:
        # No more is unpacked than it claims to hold. If that was a lie, its checksum fails.
        return archive.open(entry).read(entry.file_size + 1)
    except NotImplementedError:
        raise Unreadable("it is packed by a method that navi does not know") from None
