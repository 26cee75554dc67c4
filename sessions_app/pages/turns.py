"""Which of a session's messages a page shows, and which of them may still change."""

from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from django.db.models import Prefetch, Q, QuerySet

from sessions_app.consent import approvals
from sessions_app.models import Approval, Message, Run, Session, ToolCall

PAGE_SIZE = 50
TURNS_AFTER_CAUSE = 5

# A tool's result is shown inside its call. Of the system's records, only events are for display.
SHOWN = Q(role__in=[Message.Role.USER, Message.Role.ASSISTANT]) | Q(kind=Message.Kind.EVENT)
# The hidden turn that closes a stopped or failed run marks where that run ended.
ENDS_A_RUN = Q(metadata__has_key="puts_aside")


@dataclass(frozen=True)
class Page:
    turns: list[Message]
    earlier_than: int | None
    """The id to ask for the page before this one with, if there is such a page."""


@dataclass(frozen=True)
class Tail:
    """The end of a transcript. The page keeps the settled turns, and asks again for the rest."""

    run: Run | None
    settled: list[Message]
    open: list[Message]
    settled_until: int
    earlier_than: int | None


@dataclass(frozen=True)
class Stretch:
    """Turns from the middle of a transcript, and the gap that is left after them, if any."""

    turns: list[Message]
    gap: tuple[int, int] | None
    """The ids of the shown turns on either side of it."""
    earlier_than: int | None = None


def page(session: Session, *, before: int | None = None) -> Page:
    turns = _shown(session) if before is None else _shown(session).filter(pk__lt=before)
    newest = _read(turns.order_by("-id")[: PAGE_SIZE + 1])
    shown = newest[:PAGE_SIZE][::-1]
    return Page(shown, shown[0].pk if len(newest) > PAGE_SIZE else None)


def between(session: Session, *, after: int, before: int, limit: int = PAGE_SIZE) -> Stretch:
    oldest = _read(_shown(session).filter(pk__gt=after, pk__lt=before)[: limit + 1])
    shown = oldest[:limit]
    return Stretch(shown, (shown[-1].pk, before) if len(oldest) > limit else None)


def around(session: Session, turn_id: int, *, tail: Tail) -> Stretch | None:
    """The turns around this one, if it is older than those of the tail."""
    if tail.earlier_than is None or turn_id >= tail.earlier_than:
        return None
    up_to = page(session, before=turn_id + 1)
    rest = between(session, after=turn_id, before=tail.earlier_than, limit=TURNS_AFTER_CAUSE)
    return Stretch(up_to.turns + rest.turns, rest.gap, up_to.earlier_than)


def latest_at(session: Session, moment: datetime) -> int | None:
    """The id of the last turn that had something to show at that moment."""
    visible = _shown(session).filter(created_at__lte=moment).exclude(content="", tool_calls=None)
    return visible.values_list("pk", flat=True).last()


def tail(session: Session, *, after: int | None = None) -> Tail:
    """All the turns after this one, or else the latest page."""
    # Read first: if it has ended, every turn that is read afterwards is final.
    run = Run.objects.filter(session=session).order_by("id").last()
    if after is None:
        found = page(session)
    else:
        found = Page(_read(_shown(session).filter(pk__gt=after)), earlier_than=None)
    settled = list(takewhile(lambda turn: not _may_change(turn, run), found.turns))
    until = settled[-1].pk if settled else after or 0
    return Tail(run, settled, found.turns[len(settled) :], until, found.earlier_than)


def _may_change(turn: Message, run: Run | None) -> bool:
    """A reply's calls and their results are final once its run has ended."""
    first_open_run = (run.pk + 1 if run.ended_at else run.pk) if run else 1
    return bool(turn.metadata.get("run_id", 0) >= first_open_run)


def _shown(session: Session) -> QuerySet[Message]:
    return session.messages.filter(Q(SHOWN, is_display=True) | ENDS_A_RUN)


def _read(turns: QuerySet[Message]) -> list[Message]:
    """Each turn with its tool calls, and with `ended_run` if it marks the end of one."""
    asked = Approval.objects.select_related("decided_by")
    found = list(
        turns.select_related("author").prefetch_related(
            Prefetch("tool_calls", ToolCall.objects.select_related("result")),
            Prefetch("tool_calls__approval", approvals.with_newer_events(asked)),
        )
    )
    marks = {turn.metadata["puts_aside"]: turn for turn in found if not turn.is_display}
    for run in Run.objects.filter(pk__in=marks).only("status", "detail"):
        vars(marks[run.pk])["ended_run"] = run
    return found
