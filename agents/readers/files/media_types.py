"""Tells a file's type by its content. It parses nothing, and so needs no child process."""

import codecs
import re
from pathlib import PurePosixPath

import filetype

from agents.readers import charsets

PDF, ZIP, MAIL, UNKNOWN = (
    "application/pdf",
    "application/zip",
    "message/rfc822",
    "application/octet-stream",
)
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
XLS, ODS = "application/vnd.ms-excel", "application/vnd.oasis.opendocument.spreadsheet"
LOCKED_OFFICE = "application/encrypted"

_START = 8192
_OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")
# An entry of a ZIP's directory has its name's length at byte 28, and the name at byte 46.
_OFFICE_PARTS = {
    DOCX: re.compile(rb"PK\x01\x02.{42}word/document\d?\.xml", re.DOTALL),
    XLSX: re.compile(rb"PK\x01\x02.{42}xl/workbook\.xml", re.DOTALL),
}
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_PDF = re.compile(rb"%PDF-\d")
_HTML = re.compile(
    r"(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype html|html|head|body|meta|title|script|style"
    r"|div|table|h[1-3]|p|br)[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
_HEADER = re.compile(r"^([!-9;-~]+):", re.MULTILINE)
_MAIL_HEADERS = {"to", "subject", "date", "message-id", "mime-version"}
# Plain text shows no such difference in its content.
_BY_SUFFIX = {".csv": "text/csv", ".tsv": "text/tab-separated-values", ".json": "application/json"}


def of(data: bytes, name: str = "") -> str:
    start = data[:_START]
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _of_zip(data)
    # Some programs write a few stray bytes before a PDF.
    if start.startswith(b"%PDF") or (_PDF.search(start[:1024]) and b"%%EOF" in data[-1024:]):
        return PDF
    if start.startswith(_OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            return LOCKED_OFFICE
        if "Workbook\0".encode("utf-16-le") in data:
            return XLS
    # Text comes first, since a list of cars may begin with the "BM" of a bitmap.
    controls = len(_CONTROLS.findall(start))
    if not controls or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _of_text(data, name)
    if known := filetype.guess_mime(start):
        return str(known)
    # A build's log may hold a few bells and backspaces.
    return _of_text(data, name) if controls * 50 < len(start) else UNKNOWN


def is_picture(media_type: str) -> bool:
    return media_type.startswith("image/")


def is_sound(media_type: str) -> bool:
    return media_type.startswith("audio/")


def _of_zip(data: bytes) -> str:
    if data[30:200].startswith(b"mimetype" + ODS.encode()):
        return ODS
    # A document that is stored in a ZIP has a directory too, so only the last one counts.
    end = data.rfind(b"PK\x05\x06")
    directory = data[max(end - int.from_bytes(data[end + 12 : end + 16], "little"), 0) : end]
    return next((kind for kind, part in _OFFICE_PARTS.items() if part.search(directory)), ZIP)


def _of_text(data: bytes, name: str) -> str:
    start = charsets.decode(data[: 8 * _START]).lstrip()
    if start[:15].upper() == "BEGIN:VCALENDAR":
        return "text/calendar"
    if _HTML.match(start):
        return "text/html"
    if _HEADER.match(start) or start.startswith("From "):
        head = re.split(r"\n\r?\n", start, maxsplit=1)[0]
        headers = {header.lower() for header in _HEADER.findall(head)}
        if "from" in headers and len(headers & _MAIL_HEADERS) > 1:
            return MAIL
    return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower(), "text/plain")
