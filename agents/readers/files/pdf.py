"""PDF, by PDFium."""

from contextlib import closing
from typing import Any

import pypdfium2
from pypdfium2 import raw

from agents.readers.files.contents import DAMAGED, LOCKED, Contents, Page, Unreadable
from agents.text import unix_newlines

LONGEST_SIDE = 1568
# A scanner may stamp its name or a date on a page.
_MOST_TEXT_OF_SCAN = 100


def read(data: bytes, charset: str) -> Contents:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unreadable(LOCKED if is_locked else DAMAGED) from None
    document.init_forms()

    def page(number: int) -> Page:
        try:
            with closing(_flattened(document, number)) as loaded:
                return _page(loaded)
        except pypdfium2.PdfiumError:
            return Page("", remark=f"This page could not be read, because {DAMAGED}.")

    def render(number: int) -> Any:
        loaded = document[number - 1]
        return loaded.render(scale=LONGEST_SIDE / max(loaded.get_size())).to_pil()

    return Contents(page_count=len(document), page=page, render=render)


def _flattened(document: Any, number: int) -> Any:
    """What has been filled into a form, or typed onto a page, counts as text only after this."""
    page = document[number - 1]
    if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) != raw.FLATTEN_SUCCESS:
        return page
    page.close()
    return document[number - 1]


def _page(page: Any) -> Page:
    # U+FFFE stands for a hyphen at the end of a line.
    text = unix_newlines(page.get_textpage().get_text_range()).replace("\ufffe", "-\n").strip()
    if len(text) > _MOST_TEXT_OF_SCAN:
        return Page(text)
    # With no text at all, its letters may be drawn as curves.
    kinds = [raw.FPDF_PAGEOBJ_IMAGE] if text else [raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]
    if next(page.get_objects(filter=kinds), None) is None:
        return Page(text)
    return Page(text, is_picture=True, remark="This page is a scan or a picture.")
