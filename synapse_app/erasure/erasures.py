"""Erases events, or whatever has the words of a search, with all that copied them.

The plan is committed before the first row changes. Whoever asked carries it out, and a worker takes
over if they die. A little later, a worker clears what is left in the index and on the disk.
"""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from typing import Any

import structlog
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from sessions_app import locks
from sessions_app.errors import Conflict, Missing
from sessions_app.files import storage
from sessions_app.models import Level, Message, Run, Session, Workspace
from sessions_app.notifications import inbox
from sessions_app.queue import leases
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, LeaseLost, Queue
from sessions_app.queue.wakeups import wake
from sessions_app.runs import lifecycle
from sessions_app.workspaces import audit
from synapse_app.erasure import residue, wiping
from synapse_app.erasure.finding import Finder
from synapse_app.erasure.plan import LABELS, Plan, values_of
from synapse_app.erasure.quotations import Quotations
from synapse_app.erasure.tracing import Tracer
from synapse_app.history import purge
from synapse_app.models import Attempt, DeletedWords, Delivery, Erasure

log = structlog.get_logger()

# By then, a search that was under way during the erasure has recorded what it read.
SETTLING = timedelta(seconds=10)
AFTER_A_FAILURE = timedelta(minutes=10)
MOST_NAMED = 10


@dataclass(frozen=True)
class Survey:
    """What an erasure would do."""

    workspace: Workspace
    plan: Plan
    left: list[str]
    """The parts of the set-up that have the words too."""
    unsearched_files: list[int]
    """Those that stay, and that a search could not read in full."""
    is_search: bool
    last_attempt: int
    """It is out of date once one of its events has a later one."""

    @property
    def rows(self) -> list[tuple[str, int]]:
        return [(LABELS[name], count) for name, count in self.plan.counts.items() if count]

    @cached_property
    def unfinished_events(self) -> list[int]:
        plan = self.plan
        unfinished = Delivery.objects.of(self.workspace).filter(status__in=Delivery.UNFINISHED)
        concerned = plan.events | plan.other_events
        return sorted(
            pk
            for pk, conversation in unfinished.values_list("pk", "conversation")
            if pk in concerned or conversation in plan.conversations
        )

    @cached_property
    def busy_sessions(self) -> list[str]:
        active = Run.objects.filter(ended_at=None)
        return [*map(str, values_of(active, self.plan.sessions, "session", "session"))]

    @property
    def obstacle(self) -> str:
        """Why it cannot be carried out now. Work in progress is never dropped for an erasure."""
        if events := self.unfinished_events:
            what = f"Events that have or read these words have not ended: {_some(events)}."
            return f"{what} Wait for them, or stop, release or discard them. Nothing was erased."
        if sessions := self.busy_sessions:
            what = f"The agent is at work in sessions that read these words: {_some(sessions)}."
            return f"{what} Wait for it, or stop it. Nothing was erased."
        return ""


def survey(*, workspace: Workspace, q: str = "", ids: Collection[int] = ()) -> Survey:
    """For a search, or else for these events. It changes nothing."""
    last_attempt = _attempts(workspace).aggregate(last=Max("pk", default=0))["last"]
    tracer = Tracer(workspace)
    if ids:
        tracer.add_events(ids)
        if unknown := sorted({*ids} - tracer.plan.events):
            raise Missing(f"There is no such event: {_some(unknown)}.", code="not_found")
    else:
        Finder(tracer, q).add_all()
    Quotations(tracer).add_all()
    plan, left = tracer.finish(), [*dict.fromkeys(tracer.left)]
    unsearched = sorted(tracer.unsearched_files - plan.files)
    return Survey(workspace, plan, left, unsearched, not ids, last_attempt)


def erase(surveyed: Survey, *, fingerprint: str = "") -> None:
    """Call it outside a transaction. Raises Conflict, and has then changed nothing.

    With the `fingerprint` of the plan that somebody was shown, it erases exactly that or nothing.
    """
    plan, workspace = surveyed.plan, surveyed.workspace
    if fingerprint and fingerprint != plan.fingerprint:
        message = "What would be erased has changed since it was counted. Nothing was erased."
        raise Conflict(message, code="changed")
    if surveyed.obstacle:
        raise Conflict(surveyed.obstacle, code="unfinished")
    if not plan:
        return
    with locks.named(workspace.pk, "erasures"):
        replayed = _attempts(workspace).filter(pk__gt=surveyed.last_attempt)
        if (plan.events | plan.other_events) & {*replayed.values_list("delivery", flat=True)}:
            message = "One of the events has just been replayed. Nothing was erased."
            raise Conflict(message, code="unfinished")
        subject = "by a search" if surveyed.is_search else f"event {_some(sorted(plan.events))}"
        erasure = _begin(workspace, plan, subject, **leases.held_by(f"request {uuid.uuid4()}"))
    try:
        _wipe(Lease(erasure))
    except LeaseLost:
        raise Conflict("The erasure is slow, and a worker is finishing it.", code="busy") from None


def _attempts(workspace: Workspace) -> QuerySet[Attempt]:
    return Attempt.objects.filter(delivery__workspace=workspace)


def _some(ids: list[Any]) -> str:
    more = f" and {len(ids) - MOST_NAMED:,} more" if ids[MOST_NAMED:] else ""
    return ", ".join(map(str, ids[:MOST_NAMED])) + more


def _begin(workspace: Workspace, plan: Plan, subject: str, **fields: Any) -> Erasure:
    counts: dict[str, Any] = {name: count for name, count in plan.counts.items() if count}
    audit.record(workspace, "data.erased", subject, **counts)
    return Erasure.objects.create(workspace=workspace, plan=plan.to_json(), **fields)


def _wipe(lease: Lease[Erasure]) -> None:
    plan = Plan.from_json(lease.job.plan)
    wiping.Wiper(lease, plan).wipe(overtaken=partial(_catch_up_with, lease.job.workspace))
    with locks.writing():
        lease.release(is_wiped=True, due_at=timezone.now() + SETTLING)
    transaction.on_commit(storage.sweep)
    transaction.on_commit(residue.empty_the_log)
    log.info("erasure.wiped", erasure=lease.job.pk, workspace=lease.job.workspace_id)


def _catch_up_with(workspace: Workspace, session: Session, last_seen: int) -> None:
    """A run began there after the plan was made, and has read the words. It is stopped."""
    lifecycle.stop(session=session)
    tracer = Tracer(workspace)
    tracer.cut(session.pk, last_seen + 1)
    plan = _complete(tracer)
    wiping.wipe_messages(Message.objects.filter(session=session, pk__in=plan.messages))
    # The session is clean from here on, and must not be taken to have gone on again.
    del plan.sessions[str(session.pk)]
    plan.emptied.discard(str(session.pk))
    _hand_to_a_worker(workspace, plan)


def _complete(tracer: Tracer) -> Plan:
    Quotations(tracer, takes_all=True).add_all()
    return tracer.finish()


def _hand_to_a_worker(workspace: Workspace, plan: Plan) -> None:
    if plan:
        _begin(workspace, plan, "what was written during an erasure", due_at=timezone.now())
        wake(Erasure)


def _settle(lease: Lease[Erasure]) -> None:
    erasure, plan = lease.job, Plan.from_json(lease.job.plan)
    if plan:
        _catch_late_readers(erasure, plan)
        # The index may have been reading a row as it was wiped.
        wiping.Wiper(lease, plan).index_again()
        lease.write(plan={})
    # Clearing up takes as long after one erasure as after many, so it is left to the last.
    later = Erasure.objects.filter(pk__gt=erasure.pk, is_wiped=True, holder="")
    if later.exists() or _clear_up():
        erasure.delete()
    else:
        lease.release(due_at=timezone.now() + SETTLING)


def _clear_up() -> bool:
    """False if it has to be done again, because another purge or a reader was in the way."""
    storage.sweep()
    purge.purge()
    return not DeletedWords.objects.filter(claimed_at__isnull=False).exists() and residue.clear()


def _catch_late_readers(erasure: Erasure, plan: Plan) -> None:
    """Sessions that found the words through a search of the history, after the plan was made."""
    shown = {("event", pk) for pk in plan.events} | {("message", pk) for pk in plan.messages}

    def readers() -> Tracer:
        tracer = Tracer(erasure.workspace)
        tracer.reach_back(erasure.created_at - timedelta(hours=1))
        tracer.readers_of(shown)
        return tracer

    for session in Session.objects.filter(pk__in=readers().cuts):
        lifecycle.stop(session=session)
    late = _complete(readers())
    with locks.writing():
        _hand_to_a_worker(erasure.workspace, late)


def _work(lease: Lease[Erasure]) -> None:
    (_settle if lease.job.is_wiped else _wipe)(lease)


@transaction.atomic
def _give_up(lease: Lease[Erasure], reason: str, detail: str) -> None:
    """An erasure is never given up."""
    lease.release(due_at=timezone.now() + AFTER_A_FAILURE)
    inbox.tell_once(
        workspace_id=lease.job.workspace_id,
        topic=f"erasure:{lease.job.pk}",
        message=f"An erasure is not complete yet, and will be tried again. {detail}",
        link="/app/settings/data",
        level=Level.WARNING,
    )


queue = Queue(Erasure, handle=_work, give_up=_give_up, lane=Lane.BACKGROUND)
