"""Turns HTML into Markdown that keeps its headings, lists, table rows and links.

Each node is visited once and adds a bounded number of marks, so the text grows as the HTML does.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from agents.readers import charsets

_UNSEEN = {"script", "style", "template", "svg", "iframe", "noembed", "noframes"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_PARAGRAPHS = {*_HEADINGS, "p", "pre", "blockquote", "table", "hr", "title", "dl", "figure"}
_LISTS = {"ul", "ol", "menu"}
_LINES = {
    *_LISTS,
    *("address", "article", "aside", "caption", "center", "dd", "details", "div", "dt"),
    *("fieldset", "figcaption", "footer", "form", "header", "legend", "li", "main", "nav"),
    *("option", "section", "summary", "textarea", "tr"),
}
# Without its marks, an old price would read as valid, and 10² as 102.
_MARKS = {"del": ("~~", "~~"), "s": ("~~", "~~"), "strike": ("~~", "~~"), "sup": ("^", "")}
_DEEPEST_INDENT = 6
_CHARSET_WITHIN = 8192
_DECLARED_CHARSET = re.compile(r"""charset=["' ]*([\w:.-]+)""", re.IGNORECASE)
# Newsletters pad their preview line with hundreds of these.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u034f\u200b\ufeff"))


def read(page: bytes, charset: str) -> Iterator[dict[str, str]]:
    yield {"text": as_text(page, charset)}


def as_text(page: bytes, charset: str = "") -> str:
    """`charset` is the one that came with the page. It overrules the page's own."""
    source = charsets.decode(page, charset if charsets.codec_of(charset) else _own_charset(page))
    markdown = _Markdown()
    # A stack in place of recursion, since unclosed tags nest without end.
    opened: list[LexborNode] = []
    node = _parse(source).root
    while node is not None or opened:
        if node is None:
            markdown.close(finished := opened.pop())
            node = finished.next
        elif node.is_element_node and node.tag not in _UNSEEN:
            markdown.open(node)
            opened.append(node)
            node = node.first_child
        else:
            markdown.write((node.text_content or "") if node.is_text_node else "")
            node = node.next
    return "".join(markdown.pieces).strip()


def _parse(source: str) -> LexborHTMLParser:
    try:
        return LexborHTMLParser(source)
    except SelectolaxError:  # Any text is HTML, so only an allocation can have failed.
        raise MemoryError from None


def _own_charset(page: bytes) -> str:
    for meta in _parse(page[:_CHARSET_WITHIN].decode("latin-1")).css("meta"):
        declared = _DECLARED_CHARSET.search(meta.attributes.get("content") or "")
        if label := meta.attributes.get("charset") or (declared and declared[1]):
            # A page in UTF-16 could not have been read this far.
            return "" if charsets.codec_of(label).startswith("utf-16") else label
    return ""


@dataclass
class _Span:
    opening: str
    closing: str


class _Markdown:
    """Gaps and marks wait for the next word, so that an empty element leaves nothing."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._breaks = self._quotes = self._preformatted = self._cells = 0
        self._space = self._row_has_cell = False
        self._bullet = ""
        self._next_numbers: list[int | None] = []
        self._spans: list[_Span] = []
        self._spans_written = 0

    def open(self, node: LexborNode) -> None:
        tag = node.tag or ""
        self._end_line(tag)
        if tag in _HEADINGS:
            self._bullet = _HEADINGS[tag]
        elif tag in _LISTS:
            self._next_numbers.append(_first_number(node) if tag == "ol" else None)
        elif tag == "li":
            self._bullet = self._next_bullet()
        elif tag == "tr":
            self._row_has_cell = False
        elif tag in ("td", "th"):
            self._cells += self._row_has_cell
        elif tag == "br":
            self._breaks = min(self._breaks + 1, 2)
        elif tag in ("img", "input"):
            self.write(_label(node))
        elif tag == "a" or tag in _MARKS:
            self._spans.append(_span(node))
        self._quotes += tag == "blockquote"
        self._preformatted += tag == "pre"

    def close(self, node: LexborNode) -> None:
        tag = node.tag or ""
        self._end_line(tag)
        if tag in _LISTS:
            self._next_numbers.pop()
        elif tag == "li" or tag in _HEADINGS:
            self._bullet = ""
        elif tag in ("td", "th"):
            self._row_has_cell = True
        elif tag == "button":
            self._space = True
        elif tag == "a" or tag in _MARKS:
            span = self._spans.pop()
            if self._spans_written > len(self._spans):
                self._spans_written -= 1
                self.pieces.append(span.closing)
        self._quotes -= tag == "blockquote"
        self._preformatted -= tag == "pre"

    def write(self, text: str) -> None:
        if self._preformatted and text:
            return self._add(text)
        text = text.translate(_INVISIBLE)
        self._space |= text[:1].isspace()
        if words := [word for word in text.split() if word.strip("\u200c")]:
            self._add(" ".join(words))
            self._space = text[-1].isspace()
        return None

    def _add(self, text: str) -> None:
        if self._breaks or not self.pieces:
            gap = "\n" * self._breaks + "> " * min(self._quotes, _DEEPEST_INDENT) + self._bullet
            gap += "| " * self._cells
        else:
            gap = " |" * self._cells + " " * bool(self._space or self._cells)
        openings = (span.opening for span in self._spans[self._spans_written :])
        self.pieces += [gap, *openings, text]
        self._breaks = self._cells = 0
        self._space, self._bullet, self._spans_written = False, "", len(self._spans)

    def _end_line(self, tag: str) -> None:
        if tag in _PARAGRAPHS or tag in _LINES:
            self._breaks, self._cells = max(self._breaks, 2 if tag in _PARAGRAPHS else 1), 0

    def _next_bullet(self) -> str:
        indent = "  " * min(len(self._next_numbers) - 1, _DEEPEST_INDENT)
        if not self._next_numbers or (number := self._next_numbers[-1]) is None:
            return f"{indent}- "
        self._next_numbers[-1] = number + 1
        return f"{indent}{number}. "


def _first_number(node: LexborNode) -> int:
    start = (node.attributes.get("start") or "").strip()
    return int(start) if re.fullmatch(r"-?[0-9]{1,9}", start) else 1


def _label(node: LexborNode) -> str:
    """What a person sees of a picture that is not loaded, or of a form's field."""
    attributes = node.attributes
    is_hidden = (attributes.get("type") or "").lower() in ("hidden", "password")
    label = "" if is_hidden else attributes.get("alt") or attributes.get("value")
    return f" {label} " if label else ""


def _span(node: LexborNode) -> _Span:
    if node.tag in _MARKS:
        return _Span(*_MARKS[node.tag])
    url = "".join((node.attributes.get("href") or "").strip().replace(" ", "%20").split())
    leads_somewhere = url and not url.lower().startswith(("#", "javascript:", "data:"))
    return _Span("[", f"]({url})") if leads_somewhere else _Span("", "")
