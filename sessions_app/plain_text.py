"""Turns a model's Markdown into text that reads well where nothing renders it."""

import re
import textwrap
from collections.abc import Iterator
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

# Nobody means to nest deeper, and the tree is read by recursion.
DEEPEST = 20
# A backslash in a path, or `&copy;` in an address, is more often meant as it is.
_parser = MarkdownIt("js-default").disable(["escape", "entity", "reference"])
_WITHIN_A_NAME = re.compile(r"[A-Za-z0-9/.]")


def from_markdown(source: str) -> str:
    """No word or address is lost, and a text that has no Markdown stays as it is."""
    tokens = _parser.parse(source)
    inline = [child for token in tokens for child in token.children or ()]
    if max(accumulate(token.nesting for token in [*tokens, *inline]), default=0) > DEEPEST:
        return source
    return _blocks(SyntaxTreeNode(tokens).children) or source


def _blocks(nodes: list[SyntaxTreeNode]) -> str:
    """A blank line parts two blocks only where the source had one."""
    parts, end = [], None
    for node in nodes:
        if text := _block(node):
            first, after = _lines_of(node)
            parts += ["" if end is None else "\n\n" if first > end else "\n", text]
            end = after
    return "".join(parts)


def _lines_of(node: SyntaxTreeNode) -> tuple[int, int]:
    """Its first line and the one after its last. A list would count the blank line below it."""
    assert node.map
    is_list = node.type in ("bullet_list", "ordered_list", "list_item") and node.children
    return node.map[0], _lines_of(node.children[-1])[1] if is_list else node.map[1]


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "fence" | "code_block":
            return node.content.rstrip("\n")
        case "bullet_list" | "ordered_list" | "blockquote":
            return _blocks(node.children)
        case "list_item":
            mark = f"{node.info}{node.markup} " if node.info else "• "
            return mark + textwrap.indent(_blocks(node.children), " " * len(mark)).lstrip()
        case "table":
            rows = [row for part in node.children for row in part.children]
            return "\n".join(" · ".join(map(_inline, row.children)) for row in rows)
    return _inline(node)


def _inline(node: SyntaxTreeNode) -> str:
    return "".join(_pieces(node.children))


def _pieces(nodes: list[SyntaxTreeNode]) -> Iterator[str]:
    text = ""
    for node in nodes:
        yield (text := _piece(node, after=text[-1:]))


def _piece(node: SyntaxTreeNode, *, after: str) -> str:
    words = _inline(node)
    match node.type:
        case "softbreak" | "hardbreak":
            return "\n"
        case "link" | "image":
            address = str(node.attrs.get("href") or node.attrs.get("src", ""))
            is_bare = words in ("", address, address.removeprefix("mailto:"))
            return words or address if is_bare else f"{words} ({address})"
        case "em" | "strong":
            # As in 2*3*4, /var/*/log/*/old and __init__.py.
            is_meant = _WITHIN_A_NAME.match(after) or (node.markup == "__" and words.isidentifier())
            return f"{node.markup}{words}{node.markup}" if is_meant else words
        case "s":
            return f"{words} (struck out)"
        case "inline":
            return words
    return node.content
