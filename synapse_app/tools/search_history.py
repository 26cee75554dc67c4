"""`search_history`: lets the agent look through its user's events and conversations."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import Left
from django.db.models.lookups import IRegex

from agents.prompt import prompts
from agents.readers.files.attached import MOST_FILES
from agents.text import clip
from agents.tools import Arguments, Tool, ToolError, parameters
from sessions_app import locks
from sessions_app.files import files
from sessions_app.models import Message, Workspace
from sessions_app.toolbox import ToolContext
from sessions_app.trust import parties, record
from sessions_app.trust.parties import UNKNOWN
from synapse_app.files import attachments
from synapse_app.history import search
from synapse_app.history.texts import MOST_CHARACTERS, Part
from synapse_app.models import Batch, Delivery, Status
from synapse_app.routing import origins
from synapse_app.routing.content import content_excerpt, gist
from synapse_app.routing.rules import LONGEST_MATCHED_TYPE

DESCRIPTION = """\
Search the user's past events, what became of them, and conversations. Gives counts and the \
newest matches. Every word of the query must occur, and may be part of a longer one. It takes OR \
and "quoted phrases"; leave it empty to go by time alone. \
To read one match, pass its name as open. If the result has more, there are older matches."""
PARAMETERS = parameters(
    {},
    {
        "query": {"type": "string"},
        "since": {"type": "string", "description": "A local date or time, such as 2030-01-31."},
        "until": {"type": "string"},
        "target": {"type": "string", "description": "The name of the events' source."},
        "event_type": {"type": "string", "maxLength": 200, "description": "* stands for anything."},
        "status": {"type": "string", "enum": Status.values},
        "before": {"type": "string", "description": "For the next page, as the result says."},
        "open": {"type": "string", "description": "Such as event:12 or message:34."},
    },
)
SHOWN = 20
MESSAGES_SHOWN = 10
NEXT_PAGE = "To get them, repeat this search with before set to"
MOST_COUNTED = 1000
OPENED_LENGTH = 12_000


def tools(context: ToolContext) -> Iterator[Tool]:
    if context.answers_a_stranger:
        return

    def run(arguments: Arguments) -> str:
        name = arguments.get("open", "").strip()
        found = _open(context, name) if name else _search(context, arguments)
        return prompts.framed_history(json.dumps(found, ensure_ascii=False))

    yield Tool(
        "search_history",
        DESCRIPTION,
        PARAMETERS,
        run,
        atomic=True,
        only_reads=True,
        repeatable=lambda _: True,
    )


def _search(context: ToolContext, arguments: Arguments) -> dict[str, Any]:
    query = arguments.get("query", "").strip(" *")
    period, narrowed = _period(context.workspace, arguments), _narrowed(arguments)
    if page := arguments.get("before", "").strip():
        kind, pk = _named(page)
        if not pk:
            raise ToolError("Give before as the last result did, such as event:12.")
        if kind == "message":
            return _messages(context, period & Q(pk__lt=pk), query)
        return _events(context, period & narrowed & Q(pk__lt=pk), query)
    found = _events(context, period & narrowed, query)
    if query and not narrowed:
        found |= _messages(context, period, query)
    if query and not found["events"]:
        found["note"] = f"Only the first {MOST_CHARACTERS:,} characters of each event are searched."
    if query and search.is_incomplete(context.workspace):
        found["warning"] = "Older history is still being indexed, so matches may be missing."
    return found


def _events(context: ToolContext, wanted: Q, query: str) -> dict[str, Any]:
    workspace = context.workspace
    events = Delivery.objects.filter(wanted, workspace=workspace).exclude(run=context.run)
    snippets: dict[int, dict[str, str]] = {}
    if query:
        ids, by_outcome = [], []
        for match in islice(search.among(events, workspace, query), MOST_COUNTED):
            ids.append(match.pk)
            if match.parts != {Part.EVENT}:
                by_outcome.append(match.pk)
            if len(ids) <= SHOWN:
                snippets[match.pk] = {"snippet": str(match.snippet())}
        # Even a count tells that an answer or a receipt has these words.
        record.has_read(context.session, _sources_of(Delivery.objects.filter(pk__in=by_outcome)))
    else:
        ids = list(events.order_by("-id").values_list("pk", flat=True)[:MOST_COUNTED])
    kinds = Delivery.objects.filter(pk__in=ids).values_list("event_type", "status")
    shown = Delivery.objects.filter(pk__in=ids[:SHOWN]).select_related("target").defer("body")
    # The counts tell of every match, and what was understood may quote the dispatcher's pins.
    counted = origins.of_all(Delivery.objects.filter(pk__in=ids))
    understood = shown.values_list("dispatcher_sources", flat=True)
    record.has_read(context.session, parties.merge(counted, *understood))
    by_type = dict(Counter(clip(kind, 100) for kind, _ in kinds).most_common(SHOWN))
    or_more = " or more" if len(ids) == MOST_COUNTED else ""
    found: dict[str, Any] = {
        "events": f"{len(ids)}{or_more}" if or_more else len(ids),
        "by_type": by_type,
        "by_status": Counter(status for _, status in kinds),
    }
    if others := len(ids) - sum(by_type.values()):
        found["of_other_types"] = others
    if len(ids) > SHOWN:
        left = f"Older events that are not shown: {len(ids) - SHOWN}{or_more}."
        found["more"] = f"{left} {NEXT_PAGE} event:{ids[SHOWN - 1]}"
    found["newest"] = [
        _receipt(workspace, event, 200)
        | snippets.get(event.pk, {})
        | {"event": gist(event.envelope, 300)}
        for event in shown.order_by("-id").iterator(chunk_size=5)
    ]
    return found


def _messages(context: ToolContext, wanted: Q, query: str) -> dict[str, Any]:
    workspace = context.workspace
    said = Message.objects.filter(wanted, session__workspace=workspace).exclude(
        session=context.session
    )
    newest = islice(search.among(said, workspace, query), MESSAGES_SHOWN + 1)
    snippets = {match.pk: {"snippet": str(match.snippet())} for match in newest}
    ids = [*snippets]
    # The one after the last that is shown decides whether the result says that there are more.
    matches = Message.objects.filter(pk__in=ids).select_related("session").order_by("-id")
    record.has_read(context.session, parties.merge(*(each.session.sources for each in matches)))
    found: dict[str, Any] = {
        "messages": [
            _turn(workspace, each, 300) | snippets[each.pk] for each in matches[:MESSAGES_SHOWN]
        ]
    }
    if len(ids) > MESSAGES_SHOWN:
        last = ids[MESSAGES_SHOWN - 1]
        found["more_messages"] = f"Older messages are not shown. {NEXT_PAGE} message:{last}"
    return found


def _named(name: str) -> tuple[str, int]:
    """The kind and the id in a name such as event:12. The id is 0 if there is none."""
    parts = re.fullmatch(r"(event|message)?\W*([0-9]{1,15})", name.lower())
    return (parts[1] or "", int(parts[2])) if parts else ("", 0)


def _period(workspace: Workspace, arguments: Arguments) -> Q:
    period = Q()
    for name, lookup in (("since", "created_at__gte"), ("until", "created_at__lt")):
        if text := arguments.get(name, "").strip().upper():
            try:
                moment = datetime.fromisoformat(text)
                if name == "until" and len(text) == len("2030-01-31"):
                    moment += timedelta(days=1)
                period &= Q(
                    (lookup, moment.replace(tzinfo=moment.tzinfo or workspace.zone).astimezone(UTC))
                )
            except (ValueError, OverflowError):
                raise ToolError(f"Write {name} like 2030-01-31 or 2030-01-31T09:00.") from None
    return period


def _narrowed(arguments: Arguments) -> Q:
    narrowed = Q()
    if target := arguments.get("target", "").strip():
        narrowed &= Q(target__token_ref__iexact=target)
    if status := arguments.get("status"):
        narrowed &= Q(status=status)
    if (glob := arguments.get("event_type", "").strip()).strip("*"):
        narrowed &= Q(IRegex(Left("event_type", LONGEST_MATCHED_TYPE), regex_of(glob)))
    return narrowed


def regex_of(glob: str) -> str:
    """A star stops at the first place where the next part fits, so nothing is tried twice."""
    first, *rest = map(re.escape, glob.split("*"))
    middle = "".join(f"(?:(?!{part}).)*{part}" for part in rest[:-1] if part)
    return f"(?s)^{first}{middle}{f'.*{rest[-1]}' if rest else ''}$"


def _open(context: ToolContext, name: str) -> dict[str, Any]:
    workspace = context.workspace
    kind, pk = _named(name)
    if kind != "message" and (event := Delivery.objects.filter(workspace=workspace, pk=pk).first()):
        record.has_read(context.session, _sources_of(Delivery.objects.filter(pk=pk)))
        answers = Message.objects.filter(
            session=event.session_id,
            role=Message.Role.ASSISTANT,
            metadata__run_id=event.run_id or 0,
        )
        return (
            _receipt(workspace, event, 2000)
            | _files(context, event)
            | {
                "answer": clip(answers.values_list("content", flat=True).last() or "", 3000),
                "notified": _notified(event),
                "event": json.loads(content_excerpt(event.envelope, OPENED_LENGTH)),
            }
        )
    if kind == "message" and (
        found := Message.objects.filter(session__workspace=workspace, pk=pk).first()
    ):
        record.has_read(context.session, found.session.sources)
        shown = (
            found.session.messages.filter(is_display=True)
            .exclude(role=Message.Role.TOOL)
            .exclude(content="")
        )
        around = [*reversed(shown.filter(pk__lt=pk).reverse()[:4]), *shown.filter(pk__gte=pk)[:5]]
        return {"messages": [_turn(workspace, m, OPENED_LENGTH // len(around)) for m in around]}
    raise ToolError("There is no such match. Give a name from a search's result.")


def _files(context: ToolContext, event: Delivery) -> dict[str, Any]:
    """From its next step on, the agent can read them."""
    if not event.file_count:
        return {}
    with locks.writing():
        offered = attachments.offer(event, session=context.session)
    return {"files_for_read_file": [files.in_short(each) for each in offered[:MOST_FILES]]}


def _notified(event: Delivery) -> list[str]:
    sent = [clip(each.message, 1000) for each in event.sent_notifications]
    return sent if len(sent) <= 5 else [*sent[:5], f"And {len(sent) - 5} more."]


def _sources_of(events: QuerySet[Delivery]) -> list[str]:
    """Of the events, and of all that was made of them: an answer, a notification or a digest."""
    collected = Delivery.objects.filter(batch__in=events.values("batch"))
    made = (
        [*routing, *([UNKNOWN] * bool(run) if session is None else session)]
        for routing, session, run in events.values_list(
            "dispatcher_sources", "session__sources", "run"
        )
    )
    # A digest still quotes a member that has since been replayed or pruned.
    batches = Batch.objects.filter(pk__in=events.values("batch")).exclude(level="")
    has_lost_some = batches.alias(left=Count("deliveries")).filter(left__lt=F("size")).exists()
    lost = [UNKNOWN] if has_lost_some else []
    return parties.merge(origins.of_all(events), origins.of_all(collected), lost, *made)


def _receipt(workspace: Workspace, event: Delivery, length: int) -> dict[str, Any]:
    facts = {
        "name": f"event:{event.pk}",
        "arrived": f"{workspace.local(event.created_at):%a %Y-%m-%d %H:%M}",
        "target": event.target.token_ref,
        "status": event.status,
        "reason": event.reason,
        "understood": clip(event.understood, length),
    }
    return {name: value for name, value in facts.items() if value}


def _turn(workspace: Workspace, message: Message, length: int) -> dict[str, str]:
    return {
        "name": f"message:{message.pk}",
        # A member may have renamed a service session, which has no record of that.
        "session": "about an event" if message.session.special else str(message.session),
        "time": f"{workspace.local(message.created_at):%a %Y-%m-%d %H:%M}",
        message.role: clip(message.content, length),
    }
