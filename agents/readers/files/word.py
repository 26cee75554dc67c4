"""Word's docx, by mammoth."""

import re
from io import BytesIO
from zipfile import ZipFile

import mammoth
from lxml import etree

from agents.readers import html
from agents.readers.files.contents import Contents

_MARGIN = re.compile(r"word/(header|footer)\d*\.xml")
_PICTURE = mammoth.images.img_element(lambda image: {"alt": f"[picture {image.alt_text or ''}]"})


def read(data: bytes, charset: str) -> Contents:
    converted = mammoth.convert_to_html(
        BytesIO(data),
        convert_image=_PICTURE,
        style_map="comment-reference => sup",
        include_embedded_style_map=False,
    )
    # A paragraph in a cell would end the table's row.
    markup = re.sub(r"<(t[dh])\b.*?</\1>", _in_one_line, converted.value, flags=re.DOTALL)
    sections = [html.as_text(markup.encode(), "utf-8"), *dict.fromkeys(_margins(data))]
    return Contents("\n\n".join(sections))


def _in_one_line(cell: re.Match[str]) -> str:
    return re.sub("</?p>", " ", cell[0])


def _margins(data: bytes) -> list[str]:
    """mammoth leaves out the headers and footers, where a letter has its address and its bank."""
    archive, found = ZipFile(BytesIO(data)), []
    for margin in filter(None, map(_MARGIN.fullmatch, sorted(archive.namelist()))):
        root = etree.fromstring(archive.read(margin[0]), etree.XMLParser(resolve_entities=False))
        lines = (
            "".join(piece.text or " " for piece in paragraph.iter("{*}t", "{*}tab", "{*}br"))
            for paragraph in root.iter("{*}p")
        )
        if text := "\n".join(lines).strip():
            found.append(f"--- {margin[1].capitalize()} ---\n{text}")
    return found
