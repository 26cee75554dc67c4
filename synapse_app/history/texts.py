"""The text of an event or a message, as it is indexed, matched and quoted."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Left

from agents import encoded
from agents.tools import read_object
from sessions_app.models import Message, ToolCall
from sessions_app.models.fields import PackedTextField
from sessions_app.plain_text import from_markdown
from synapse_app.models import Delivery

MOST_CHARACTERS = 200_000
RECEIPT = ("understood", "task", "detail", "rule", "session_key", "status", "reason")

_TEXT_ARGUMENTS = {"notify": "message", "reply": "text"}
_JSON_TOKENS = re.compile(r'"([^"\\]*(?:\\(?:u\w{4}|[^u])[^"\\]*)*)"?(\s*:)?|([^\s"{}\[\],:]+)')
# Every event has these names, so a search for "load" would find them all.
_ENVELOPE_NAMES = ("event_id", "event_type", "payload")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


class Part(StrEnum):
    EVENT = "event"
    ANSWER = "answer"
    RECEIPT = "receipt"
    MESSAGE = "message"


Text = dict[Part, str]
"""Each part has one line for each of its values, and no phrase runs on from one to the next."""


def read(rows: QuerySet[Any]) -> Iterator[tuple[int, Text]]:
    """Of deliveries or of messages, newest first."""
    rows = rows.order_by("-id")
    if rows.model is Delivery:
        return _of_deliveries(rows)
    said = rows.values_list("pk", _start("content"))
    return ((pk, {Part.MESSAGE: _lines([content])}) for pk, content in said)


def line(value: str) -> str:
    if not value.isprintable():
        value = _UNPRINTABLE.sub(" ", value)
    return unicodedata.normalize("NFC", " ".join(value.split()))


def _of_deliveries(rows: QuerySet[Delivery]) -> Iterator[tuple[int, Text]]:
    event = map(_start, ("event_type", "event_id", "title", "envelope_json"))
    found = list(rows.values_list("pk", "session", "run", *event, *RECEIPT))
    answers = _answers({run: session for _, session, run, *_ in found if run and session})
    sent = _sent({run for _, _, run, *_ in found if run})
    for pk, _, run, event_type, event_id, title, envelope, *receipt in found:
        text = {
            Part.EVENT: _lines([event_type, *_fields(envelope), title, event_id]),
            Part.ANSWER: _lines(map(from_markdown, [answers.get(run, ""), *sent[run]])),
            Part.RECEIPT: _lines(receipt),
        }
        yield pk, text


def _answers(sessions_by_run: dict[int, Any]) -> dict[int, str]:
    """The last thing that the agent said in each run."""
    replies = Message.objects.filter(
        session__in=set(sessions_by_run.values()),
        role=Message.Role.ASSISTANT,
        metadata__run_id__in=[*sessions_by_run],
    )
    return dict(replies.exclude(content="").values_list("metadata__run_id", _start("content")))


def _sent(runs: set[int]) -> dict[int, list[str]]:
    """What the agent told the user, or answered a sender, in each run."""
    calls = ToolCall.objects.filter(
        run__in=runs, name__in=_TEXT_ARGUMENTS, completed=True, is_error=False
    )
    sent = defaultdict(list)
    for run, name, arguments in calls.values_list("run", "name", "arguments"):
        sent[run].append(str(read_object(arguments).get(_TEXT_ARGUMENTS[name], "")))
    return sent


def _start(field: str) -> Left:
    text: Any = PackedTextField()  # The stubs allow only a CharField.
    return Left(field, MOST_CHARACTERS, output_field=text)


def _fields(envelope_json: str) -> Iterator[str]:
    """Such as "host: db-1". The JSON may be cut off anywhere, so no parser would take it."""
    name = ""
    for quoted, is_name, bare in _JSON_TOKENS.findall(envelope_json):
        text = json.loads(f'"{quoted}"') if "\\" in quoted else quoted or bare
        if is_name:
            yield name  # It was that of an object, if it had no value.
            name = "" if text in _ENVELOPE_NAMES else text
        else:
            yield f"{name}: {text}" if name else text
            name = ""
    yield name


def _lines(values: Iterable[str]) -> str:
    return encoded.without_files("\n".join(map(line, filter(None, dict.fromkeys(values)))))
