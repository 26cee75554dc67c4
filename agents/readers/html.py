"""Turns HTML into Markdown that keeps its headings, lists, table rows and links.

No tree is built, and each tag adds a bounded number of marks, so time and memory grow as the HTML
does. A parser that builds the standard's tree takes quadratic time over unclosed tags.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lxml import etree

from agents.readers import charsets

_UNSEEN = {"script", "style", "template", "iframe", "noembed", "noframes"}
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
_MOST_OPEN_TAGS = 512
_STEPS_BEFORE_THE_LIMIT = 20_000_000
"""Closing tags early can cost a link or a line break, so a page that is merely sloppy is spared."""
_PIECE = re.compile(rb".{1,1024}[^<]*", re.DOTALL)
"""About a kilobyte of a page. It ends where a tag begins."""
_CHARSET_WITHIN = 8192
_DECLARED_CHARSET = re.compile(r"""charset=["' ]*([\w:.-]+)""", re.IGNORECASE)
# Newsletters pad their preview line with hundreds of these.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u034f\u200b\ufeff"))

Attributes = Mapping[str, str]


def read(page: bytes, charset: str) -> Iterator[dict[str, str]]:
    yield {"text": as_text(page, charset)}


def as_text(page: bytes, charset: str = "") -> str:
    """`charset` is the one that came with the page. It overrules the page's own."""
    source = charsets.decode(page, charset if charsets.codec_of(charset) else _own_charset(page))
    markdown = _Markdown()
    parser, steps = _parser(markdown), 0
    for piece in _PIECE.finditer(source.encode(errors="replace") or b" "):
        # lxml goes through all open tags for each misplaced tag. So, like a browser, limit them.
        steps += len(markdown.open_tags) * piece[0].count(b"<")
        if len(markdown.open_tags) > _MOST_OPEN_TAGS and steps > _STEPS_BEFORE_THE_LIMIT:
            innermost = reversed(markdown.open_tags[_MOST_OPEN_TAGS // 2 :])
            parser.feed("".join(f"</{tag}>" for tag in innermost).encode())
        parser.feed(piece[0])
    return str(parser.close())


def _own_charset(page: bytes) -> str:
    start = page[:_CHARSET_WITHIN].decode("latin-1").encode() or b" "
    label = str(etree.fromstring(start, _parser(_DeclaredCharset())))
    # A page in UTF-16 could not have been read this far.
    return "" if charsets.codec_of(label).startswith("utf-16") else label


def _parser(target: "_Markdown | _DeclaredCharset") -> etree.HTMLParser:
    """lxml calls the target's `start`, `data` and `end`, and returns what its `close` gives."""
    return etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)


class _DeclaredCharset:
    label = ""

    def start(self, tag: str, attributes: Attributes) -> None:
        if tag == "meta" and not self.label:
            in_content = _DECLARED_CHARSET.search(attributes.get("content", ""))
            self.label = attributes.get("charset") or (in_content[1] if in_content else "")

    def close(self) -> str:
        return self.label


@dataclass
class _Span:
    opening: str
    closing: str


class _Markdown:
    """Gaps and marks wait for the next word, so that an empty element leaves nothing."""

    def __init__(self) -> None:
        self.open_tags: list[str] = []
        self._pieces: list[str] = []
        self._text: list[str] = []
        self._breaks = self._cells = self._quotes = self._preformatted = self._unseen = 0
        self._space = self._row_has_cell = False
        self._bullet = ""
        self._next_numbers: list[int | None] = []
        self._spans: list[_Span] = []
        self._spans_written = 0

    def data(self, text: str) -> None:
        """A text comes in pieces, which are cut at each entity."""
        if not self._unseen:
            self._text.append(text)

    def close(self) -> str:
        self._write_text()
        return "".join(self._pieces).strip()

    def start(self, tag: str, attributes: Attributes) -> None:
        self._write_text()
        self.open_tags.append(tag)
        self._unseen += tag in _UNSEEN
        self._end_line(tag)
        if tag in _HEADINGS:
            self._bullet = _HEADINGS[tag]
        elif tag in _LISTS:
            self._next_numbers.append(_first_number(attributes) if tag == "ol" else None)
        elif tag == "li":
            self._bullet = self._next_bullet()
        elif tag == "tr":
            self._row_has_cell = False
        elif tag in ("td", "th"):
            self._cells += self._row_has_cell
        elif tag == "br":
            self._breaks = min(self._breaks + 1, 2)
        elif tag in ("img", "input"):
            self.data(_label(attributes))
        elif tag == "a" or tag in _MARKS:
            self._spans.append(_span(tag, attributes))
        self._quotes += tag == "blockquote"
        self._preformatted += tag == "pre"

    def end(self, tag: str) -> None:
        self._write_text()
        self.open_tags.pop()
        self._unseen -= tag in _UNSEEN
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
                self._pieces.append(span.closing)
        self._quotes -= tag == "blockquote"
        self._preformatted -= tag == "pre"

    def _write_text(self) -> None:
        text, self._text = "".join(self._text), []
        if not text:
            return
        if self._preformatted:
            self._add(text)
            return
        text = text.translate(_INVISIBLE)
        self._space |= text[:1].isspace()
        if words := [word for word in text.split() if word.strip("\u200c")]:
            self._add(" ".join(words))
            self._space = text[-1].isspace()

    def _add(self, text: str) -> None:
        if self._breaks or not self._pieces:
            gap = "\n" * self._breaks + "> " * min(self._quotes, _DEEPEST_INDENT) + self._bullet
            gap += "| " * self._cells
        else:
            gap = " |" * self._cells + " " * bool(self._space or self._cells)
        openings = (span.opening for span in self._spans[self._spans_written :])
        self._pieces += [gap, *openings, text]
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


def _first_number(attributes: Attributes) -> int:
    start = attributes.get("start", "").strip()
    return int(start) if re.fullmatch(r"-?[0-9]{1,9}", start) else 1


def _label(attributes: Attributes) -> str:
    """What a person sees of a picture that is not loaded, or of a form's field."""
    is_hidden = attributes.get("type", "").lower() in ("hidden", "password")
    label = "" if is_hidden else attributes.get("alt") or attributes.get("value")
    return f" {label} " if label else ""


def _span(tag: str, attributes: Attributes) -> _Span:
    if tag in _MARKS:
        return _Span(*_MARKS[tag])
    url = "".join(attributes.get("href", "").strip().replace(" ", "%20").split())
    leads_somewhere = url and not url.lower().startswith(("#", "javascript:", "data:"))
    return _Span("[", f"]({url})") if leads_somewhere else _Span("", "")
