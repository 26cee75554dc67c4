"""Spreadsheets, by calamine. Each sheet is written as CSV."""

import csv
import re
from io import BytesIO, StringIO
from itertools import islice
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

from agents.readers.files.contents import LOCKED, Contents, Unreadable

NEVER_CALCULATED = "Some of its formulas have never been calculated, and those cells look empty."

_FORMULA_WITHOUT_VALUE = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")
_ERROR = re.compile(
    rb'<c r="(\w+)"[^<>]{0,40} t="e"[^<>]*>(?:<f[^<]*(?:</f>)?)?<v>(#[!-;=-~]{1,20})</v>'
)
_MOST_ERRORS = 5


def read(data: bytes, charset: str) -> Contents:
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError:
        raise Unreadable(LOCKED) from None
    text = StringIO()
    for about in workbook.sheets_metadata:
        hidden = "" if about.visible == SheetVisibleEnum.Visible else " (hidden)"
        text.write(f"--- Sheet {about.name}{hidden} ---\n")
        rows = workbook.get_sheet_by_name(about.name, load_merged_cells=False).to_python()
        cells = ([*map(_cell, row)] for row in rows)
        csv.writer(text, lineterminator="\n").writerows(row for row in cells if any(row))
    return Contents(text.getvalue(), remark=_remark(data) if data.startswith(b"PK") else "")


def _cell(value: Any) -> str:
    """A spreadsheet holds 15 digits, and any further ones are noise."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _remark(data: bytes) -> str:
    """Of an xlsx. calamine gives an empty text for a cell that has no value, or an error."""
    archive, lacks_values = ZipFile(BytesIO(data)), False
    errors: list[re.Match[bytes]] = []
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            sheet = archive.read(name)
            errors += islice(_ERROR.finditer(sheet), _MOST_ERRORS - len(errors))
            lacks_values |= bool(_FORMULA_WITHOUT_VALUE.search(sheet))
    listed = b", ".join(b"%b in %b" % (error[2], error[1]) for error in errors).decode()
    holds_errors = listed and f"Cells that hold an error look empty, such as {listed}."
    return f"{NEVER_CALCULATED * lacks_values} {holds_errors}".strip()
