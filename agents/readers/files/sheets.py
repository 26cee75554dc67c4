"""Spreadsheets, by calamine. Each sheet is written as CSV."""

import csv
import re
from io import BytesIO, StringIO
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetVisibleEnum

from agents.readers.files.contents import LOCKED, Contents, Unreadable

NEVER_CALCULATED = "Some of its formulas have never been calculated, and those cells look empty."

_FORMULA_WITHOUT_VALUE = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def read(data: bytes, charset: str) -> Contents:
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError:
        raise Unreadable(LOCKED) from None
    text = StringIO()
    for about in workbook.sheets_metadata:
        hidden = "" if about.visible == SheetVisibleEnum.Visible else " (hidden)"
        text.write(f"--- Sheet {about.name}{hidden} ---\n")
        sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
        cells = ([*map(_cell, row)] for row in sheet.to_python(preserve_errors=True))
        csv.writer(text, lineterminator="\n").writerows(row for row in cells if any(row))
    return Contents(text.getvalue(), remark=NEVER_CALCULATED if _lacks_values(data) else "")


def _cell(value: Any) -> str:
    if isinstance(value, CellError):
        return value.value
    # A spreadsheet holds 15 digits, and any further ones are noise.
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _lacks_values(data: bytes) -> bool:
    """A script that writes an xlsx leaves its formulas for a spreadsheet program to work out."""
    if not data.startswith(b"PK"):
        return False
    archive = ZipFile(BytesIO(data))
    sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
    return any(_FORMULA_WITHOUT_VALUE.search(archive.read(name)) for name in sheets)
