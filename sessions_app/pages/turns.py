"""Which of a session's messages a page shows, and which of them may still change."""

from dataclasses import dataclass
from itertools import takewhile

from django.db.models import Prefetch, Q, QuerySet

from sessions_app.consent import approvals
from sessions_app.models import Approval, Message, Run, Session, ToolCall

PAGE_SIZE = 50

# A tool's result is shown inside its call. Of the system's records, only events are for display.
SHOWN = Q(role__in=[Message.Role.USER, Message.Role.ASSISTANT]) | Q(
    role=Message.Role.SYSTEM, metadata__source="synapse_event"
)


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


def page(session: Session, *, before: int | None = None) -> Page:
    turns = _shown(session) if before is None else _shown(session).filter(pk__lt=before)
    newest = list(turns.order_by("-id")[: PAGE_SIZE + 1])
    shown = newest[:PAGE_SIZE][::-1]
    return Page(shown, shown[0].pk if len(newest) > PAGE_SIZE else None)


def tail(session: Session, *, after: int | None = None) -> Tail:
    """All the turns after this one, or else the latest page."""
    # Read first: if it has ended, every turn that is read afterwards is final.
    run = Run.objects.filter(session=session).order_by("id").last()
    if after is None:
        found = page(session)
    else:
        found = Page(list(_shown(session).filter(pk__gt=after)), earlier_than=None)
    settled = list(takewhile(lambda turn: not _may_change(turn, run), found.turns))
    until = settled[-1].pk if settled else after or 0
    return Tail(run, settled, found.turns[len(settled) :], until, found.earlier_than)


def _may_change(turn: Message, run: Run | None) -> bool:
    """A reply's calls and their results are final once its run has ended."""
    first_open_run = (run.pk + 1 if run.ended_at else run.pk) if run else 1
    return bool(turn.metadata.get("run_id", 0) >= first_open_run)


def _shown(session: Session) -> QuerySet[Message]:
    return session.messages.filter(SHOWN, is_display=True).prefetch_related(
        Prefetch("tool_calls", ToolCall.objects.select_related("result")),
        Prefetch("tool_calls__approval", approvals.with_newer_events(Approval.objects.all())),
    )
