"""The design system's tags and filters: icons, Markdown, diffs and short figures."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any
from xml.etree import ElementTree

import nh3
from django import template
from django.template.defaultfilters import stringfilter
from django.template.loader import render_to_string
from django.utils import dateformat, timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict

register = template.Library()

NO_VALUE = "—"


@cache
def _drawings() -> dict[str, str]:
    sheet = ElementTree.fromstring(render_to_string("ui/icons.svg"))
    return {path.attrib["id"]: path.attrib["d"] for path in sheet}


@register.simple_tag
def icon(name: str, classes: str = "") -> SafeString:
    if name not in _drawings():
        raise template.TemplateSyntaxError(f"ui/icons.svg has no icon named {name!r}")
    return format_html(
        '<svg class="{}" viewBox="0 0 24 24" aria-hidden="true"><path d="{}"/></svg>',
        f"icon {classes}".strip(),
        _drawings()[name],
    )


@register.simple_tag(takes_context=True)
def current(context: template.RequestContext, url: str) -> str:
    """Mark a navigation link when the page is at or below its address."""
    here = f"{context.request.path}/"
    if url and here.startswith(f"{url.rstrip('/')}/"):
        return mark_safe('aria-current="page"')
    return ""


def _image_as_link(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType
) -> str:
    # Loading an image would hand its address, and whatever a model put in it, to a stranger.
    image = tokens[index]
    address = image.attrs["src"]
    caption = renderer.renderInlineAsText(image.children, options, env)
    return f'<a href="{escape(address)}">Image: {escape(caption or address)}</a>'


def _aligned_cell(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType
) -> str:
    # The Content-Security-Policy forbids the style attribute that would align a column.
    cell = tokens[index]
    if style := cell.attrs.pop("style", None):
        cell.attrs["align"] = str(style).removeprefix("text-align:")
    return renderer.renderToken(tokens, index, options, env)


_parser = MarkdownIt("js-default", {"html": False, "breaks": True})
_parser.add_render_rule("image", _image_as_link)
_parser.add_render_rule("th_open", _aligned_cell)
_parser.add_render_rule("td_open", _aligned_cell)

_cleaner = nh3.Cleaner(
    tags={"a", "blockquote", "br", "code", "em", "hr", "li", "ol", "p", "pre", "s", "strong", "ul"}
    | {"h1", "h2", "h3", "h4", "h5", "h6", "table", "tbody", "td", "th", "thead", "tr"},
    attributes={"a": {"href", "title"}, "ol": {"start"}, "td": {"align"}, "th": {"align"}},
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
)


@register.filter
def markdown(text: str | None) -> SafeString:
    return mark_safe(_cleaner.clean(_parser.render(text or "")))


@register.filter
def pretty_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)


@register.filter
@stringfilter
def lines(text: str) -> list[str]:
    return text.splitlines()


@register.inclusion_tag("ui/diff.html")
def diff(unified: str) -> dict[str, list[tuple[str, str]]]:
    rows = unified.replace("\r\n", "\n").split("\n")
    # Only the first two rows can name the files; later, "---" is a removed line of dashes.
    if [row[:3] for row in rows[:2]] == ["---", "+++"]:
        rows = rows[2:]
    # A hunk's header holds line numbers, which no editor here shows. So it only marks a gap.
    rows = ["…" if row.startswith("@@") else row for row in rows if row]
    rows = rows[1:] if rows[:1] == ["…"] else rows
    return {"lines": [(row[0], row[1:]) for row in rows]}


def _relative(moment: datetime) -> str:
    now = timezone.now()
    seconds = round(abs((now - moment).total_seconds()))
    if seconds < 60:
        return "just now" if moment <= now else f"in {seconds}s"
    for unit, size, limit in (("m", 60, 60), ("h", 3600, 24), ("d", 86400, 7)):
        if (amount := seconds // size) < limit:
            return f"{amount}{unit} ago" if moment <= now else f"in {amount}{unit}"
    return dateformat.format(
        timezone.localtime(moment), "j M" if moment.year == now.year else "j M Y"
    )


@register.filter
def ago(moment: datetime | None) -> str:
    """A <time> that reads "5m ago" or "in 3h", with the exact moment as its tooltip."""
    if not moment:
        return "never"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        dateformat.format(timezone.localtime(moment), "j M Y, H:i:s T"),
        _relative(moment),
    )


@register.filter
def compact(count: int | None) -> str:
    if not isinstance(count, int):
        return NO_VALUE
    rounded = float(f"{count:.3g}")
    for suffix, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if rounded >= size:
            return f"{rounded / size:g}{suffix}"
    return str(count)


@register.filter
def money(dollars: Decimal | float | None) -> str:
    """A model without a known price costs "unknown", which is not the same as nothing."""
    if not isinstance(dollars, Decimal | float | int):
        return "unknown"
    if 0 < dollars < 0.00005:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


@register.filter
def duration(span: timedelta | float | None) -> str:
    """Takes a timedelta or seconds."""
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if not isinstance(seconds, int | float):
        return NO_VALUE
    if round(seconds, 3) < 1:
        return f"{seconds * 1000:.0f}ms"
    if round(seconds, 1) < 60:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60}m"
