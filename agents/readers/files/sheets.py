"""Spreadsheets, by calamine. Each sheet is written as CSV."""

import csv
import re
from io import BytesIO, StringIO
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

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
        rows = workbook.get_sheet_by_name(about.name, load_merged_cells=False).to_python()
        cells = ([*map(_cell, row)] for row in rows)
        csv.writer(text, lineterminator="\n").writerows(row for row in cells if any(row))
    is_xlsx = data.startswith(b"PK")
    return Contents(text.getvalue(), remark=NEVER_CALCULATED * (is_xlsx and _lacks_values(data)))


def _cell(value: Any) -> str:
    """A spreadsheet holds 15 digits, and any further ones are noise."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _lacks_values(data: bytes) -> bool:
    archive = ZipFile(BytesIO(data))
    sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
    return any(_FORMULA_WITHOUT_VALUE.search(archive.read(name)) for name in sheets)
