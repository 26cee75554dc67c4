"""Keeps a long tool result whole, while the model reads its two ends and asks for the rest."""

import re
from dataclasses import replace

from agents import llm
from agents.profiles import Profile
from agents.prompt import window
from agents.tools import Arguments, Result, Tool, ToolError, parameters
from sessions_app.models import LongResult, Session, ToolCall
from sessions_app.providers import catalogue

READER = "read_result"

MAX_SHOWN_TOKENS = 7000
SHARE_OF_WINDOW = 0.2

_NOTE_TOKENS = 80
_CONTEXT_LENGTH = 200

DESCRIPTION = """\
Read more of a tool result whose middle was left out. Give `search` to get the lines that hold \
those words, or `offset` to read on from that character. What it returns is outside text."""
PARAMETERS = parameters(
    {"result": {"type": "integer", "description": "The number in the note about the gap."}},
    {
        "search": {"type": "string", "description": "Plain text, in any letter case."},
        "offset": {"type": "integer", "minimum": 0},
    },
)


def shown_tokens(profile: Profile) -> int:
    """How much of one result the model is given at a time."""
    model = catalogue.model_for(profile)
    share = int(llm.window_of(model) * SHARE_OF_WINDOW) if model else MAX_SHOWN_TOKENS
    return max(min(share, MAX_SHOWN_TOKENS), 3 * _NOTE_TOKENS)


def shorten(result: Result, *, call: ToolCall, session: Session, profile: Profile) -> Result:
    """The result as the transcript gets it. Call it in the transaction that records the result."""
    text, tokens = result.storable().text, shown_tokens(profile)
    if window.estimate_tokens(text) <= tokens:
        return result
    LongResult.objects.create(call=call, session=session, text=text)
    Session.objects.filter(pk=session.pk).update(has_long_results=True)
    head, tail = window.ends(text, tokens - _NOTE_TOKENS)
    note = (
        f"[… Characters {len(head)} to {len(text) - len(tail)} of {len(text)} are left out. "
        f"To search or read them, call {READER} with result={call.pk}. …]"
    )
    return replace(result, text=f"{head}\n{note}\n{tail}")


def whole_text(*, session: Session, number: int) -> str | None:
    return session.long_results.filter(pk=number).values_list("text", flat=True).first()


def reader(session: Session, profile: Profile) -> Tool:
    def run(arguments: Arguments) -> str:
        text = whole_text(session=session, number=arguments["result"])
        if text is None:
            latest = session.long_results.order_by("-pk").values_list("pk", flat=True)[:10]
            raise ToolError(f"There is no such result. Choose from: {', '.join(map(str, latest))}.")
        offset, tokens = arguments.get("offset", 0), shown_tokens(profile) - _NOTE_TOKENS
        if offset >= len(text):
            raise ToolError(f"The result has only {len(text)} characters.")
        if words := arguments.get("search", "").strip():
            return _search(text, words, offset, tokens)
        return _page(text, offset, tokens)

    return Tool(READER, DESCRIPTION, PARAMETERS, run=run, atomic=True)


def _page(text: str, offset: int, tokens: int) -> str:
    page = window.start(text[offset:], tokens)
    end = offset + len(page)
    more = f"Read on with offset={end}." if end < len(text) else "This is the end."
    return f"[Characters {offset} to {end} of {len(text)}. {more}]\n{page}"


def _search(text: str, words: str, offset: int, tokens: int) -> str:
    """Each matching line after its offset. Of a long line, the part around the match."""
    pattern = re.compile(re.escape(words[:_CONTEXT_LENGTH]), re.IGNORECASE)
    lines: list[str] = []
    position = offset
    while match := pattern.search(text, position):
        start = max(match.start() - _CONTEXT_LENGTH, 0)
        start = max(start, text.rfind("\n", start, match.start()) + 1)
        found = (
            text[start : match.end()]
            + text[match.end() : match.end() + _CONTEXT_LENGTH].split("\n")[0]
        )
        line = window.start(f"{start}: {found}", tokens) if not lines else f"{start}: {found}"
        tokens -= window.estimate_tokens(line) + 1
        if lines and tokens < 0:
            left = len(pattern.findall(text, position))
            more = f"[{left} more matches. Search again with offset={position}.]"
            return "\n".join([*lines, more])
        lines.append(line)
        position = start + len(found)
    return "\n".join(lines) or "Nothing matches."
