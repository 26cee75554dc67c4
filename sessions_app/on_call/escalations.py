"""Wakes one person after another, until somebody takes on what needs a person.

A step's pages, their copies in the outbox and the time of the next step commit together, so a
restart neither loses a step nor repeats one. Whatever ends an escalation writes its row before the
notification's, which rules out a deadlock with a worker that is taking a step.
"""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Max, QuerySet
from django.dispatch import receiver
from django.utils import timezone
from django.utils.module_loading import import_string

from sessions_app import commit_log, locks, signals
from sessions_app.live import stream
from sessions_app.models import (
    Approval,
    Escalation,
    Level,
    Notification,
    OutboxMessage,
    Page,
    Rota,
    User,
    Workspace,
)
from sessions_app.notifications import copies, questions
from sessions_app.on_call import reachability
from sessions_app.on_call.shifts import Roster
from sessions_app.queue import leases
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, Queue
from sessions_app.queue.wakeups import wake


def begin(notification: Notification) -> bool:
    """Page whoever is on call. False if it needs nobody, or there is only one person to tell."""
    if notification.level != Level.INTERVENTION:
        return False
    roster = Roster(notification.workspace)
    if roster.workspace.is_personal and not roster.line:
        return False
    escalation = Escalation.objects.create(
        workspace=roster.workspace,
        notification=notification,
        next_step_at=_time_of_step(roster, 0, after=roster.moment),
        due_at=roster.moment,  # Its alert may have resolved already.
    )
    # An approval has Allow and Deny, so it needs Acknowledge only to stop a step that is to come.
    if not notification.question and (escalation.next_step_at or not notification.approval_id):
        notification.question = Notification.PAGE
        notification.save(update_fields=["question"])
        signals.question_asked.send(Notification, notification=notification)
    _page_one(escalation, roster, first=roster.now)
    wake(Escalation)
    return True


def open_in(workspace: Workspace | int) -> QuerySet[Escalation]:
    return Escalation.objects.of(workspace).filter(ended_at=None)


def look_again(escalations: QuerySet[Escalation]) -> None:
    """Have a worker check now whether these should end, or move on to another person."""
    if escalations.filter(ended_at=None).update(**leases.revoked(due_at=timezone.now())):
        wake(Escalation)


def replan(workspace: Workspace) -> None:
    """The rota has changed. Those that are under way take their next step by the new one."""
    look_again(open_in(workspace).exclude(next_step_at=None))


def end(notifications: QuerySet[Notification], *, outcome: str = "") -> None:
    """The messages that were sent then show the outcome, in place of their Acknowledge."""
    ended = Escalation.objects.filter(notification__in=notifications, ended_at=None)
    ended.update(ended_at=timezone.now(), next_step_at=None, **leases.revoked())
    questions.close(notifications.filter(question=Notification.PAGE), outcome=outcome)


def end_with_approvals(ids: Collection[int], *, by: User | None = None) -> None:
    """These no longer wait for an answer. Whoever gave one has acknowledged the question too."""
    asking = Notification.objects.filter(approval__in=ids)
    end(asking)
    if by:
        unclaimed = asking.filter(acknowledged_at=None)
        unclaimed.update(acknowledged_by=by, acknowledged_at=timezone.now())


def acknowledged_approvals(workspace: Workspace | int) -> QuerySet[Notification]:
    """The pages that somebody has taken on, but whose approval still waits for an answer."""
    waiting = Notification.objects.of(workspace).filter(approval__status=Approval.Status.PENDING)
    return waiting.exclude(acknowledged_at=None)


def take_up(approval: Approval) -> None:
    """The agent asks the same again. If the alert had resolved and fires anew, so does the page."""
    for notification in Notification.objects.filter(approval=approval).exclude(resolved_at=None):
        if not _has_resolved(notification):
            _begin_anew(notification)


def hand_back(workspace: Workspace, person: int) -> None:
    """They can no longer answer the approvals that they have acknowledged, so somebody else must.

    Call it once they have stopped being a responder.
    """
    taken = acknowledged_approvals(workspace).filter(acknowledged_by=person).order_by("id")
    # The lock waits for an answer that is being stored.
    pending = Approval.objects.select_for_update(no_key=True).filter(status=Approval.Status.PENDING)
    for notification in taken:
        assert notification.approval_id
        if pending.filter(pk=notification.approval_id) and not _has_resolved(notification):
            _begin_anew(notification)


def _begin_anew(notification: Notification) -> None:
    Escalation.objects.filter(notification=notification).delete()
    row = Notification.objects.filter(pk=notification.pk)
    row.update(acknowledged_by=None, acknowledged_at=None, resolved_at=None, outcome="")
    copies.send_anew(row)
    begin(row.get())


@receiver(signals.copy_failed)
def check_on_failure(copy: OutboxMessage, **kwargs: Any) -> None:
    if copy.notification and copy.notification.level == Level.INTERVENTION:
        look_again(Escalation.objects.filter(notification=copy.notification))


def _advance(lease: Lease[Escalation]) -> None:
    escalation = lease.job
    has_resolved = _has_resolved(escalation.notification)
    with locks.writing():
        lease.write()
        stream.changed(escalation.workspace_id, "on_call")
        if has_resolved:
            return _end_as_resolved(escalation.notification_id)
        roster = Roster(escalation.workspace)
        if (due := _next_step_at(escalation, roster)) and due <= roster.moment:
            escalation.step += 1
            _take_step(escalation, roster, to=roster.rota.steps[escalation.step - 1]["to"])
        elif escalation.next_step_at and not roster.line:
            # The rota was emptied, or there was only an override, and that has ended.
            _page(escalation, roster.responders.values())
        elif _pass_over_the_lost(escalation, roster):
            _page_one(escalation, roster)
        due = _next_step_at(escalation, roster)
        return lease.release(step=escalation.step, next_step_at=due, due_at=due)


def _next_step_at(escalation: Escalation, roster: Roster) -> datetime | None:
    """A wait counts from the latest page, so each person has all of it, also after downtime."""
    if escalation.next_step_at is None:
        return None  # A rota that was made later does not wake people for an old page.
    latest = escalation.pages.aggregate(at=Max("created_at"))["at"]
    return _time_of_step(roster, escalation.step, after=latest or escalation.created_at)


def _time_of_step(roster: Roster, taken: int, *, after: datetime) -> datetime | None:
    if not roster.line or taken >= len(roster.rota.steps):
        return None
    return after + timedelta(seconds=roster.rota.steps[taken]["after_seconds"])


def _take_step(escalation: Escalation, roster: Roster, *, to: str | int) -> None:
    if to == Rota.EVERYONE:
        _page(escalation, roster.responders.values())
    else:
        named = roster.responders.get(to) if isinstance(to, int) else None
        _page_one(escalation, roster, first=named)


def _page_one(escalation: Escalation, roster: Roster, *, first: User | None = None) -> None:
    """Go down the line until somebody can be reached. If nobody can, page all the responders.

    Those who have not been paged come first, and then whoever was paged longest ago.
    """
    last_page = dict(escalation.pages.values_list("user", "pk"))
    line = sorted(roster.line, key=lambda person: last_page.get(person.pk, 0))
    if not any(_page(escalation, [person]) for person in filter(None, [first, *line])):
        _page(escalation, roster.responders.values())


def _page(escalation: Escalation, people: Iterable[User]) -> bool:
    """Page those whom this step has not tried yet. True if one of them can be reached."""
    tried = set(escalation.pages.filter(step=escalation.step).values_list("user", flat=True))
    if not (new := [person.pk for person in people if person.pk not in tried]):
        return False
    reachable = reachability.reachable(escalation.workspace_id, new)
    Page.objects.bulk_create(
        Page(
            escalation=escalation,
            user_id=pk,
            step=escalation.step,
            passed_over="" if pk in reachable else Page.PassedOver.UNREACHABLE,
        )
        for pk in new
    )
    # A channel that has been failing gets its copy too, since it may be back.
    copies.queue_for(escalation.notification, people=new)
    commit_log.info(
        "on_call.paged", notification=escalation.notification_id, step=escalation.step, users=new
    )
    return bool(reachable)


def _pass_over_the_lost(escalation: Escalation, roster: Roster) -> bool:
    """Mark the pages of this step that will wake nobody. True if that leaves none that might."""
    pages = list(escalation.pages.filter(step=escalation.step, passed_over=""))
    for page in pages:
        if page.user_id not in roster.responders:
            page.passed_over = Page.PassedOver.LEFT
        elif not reachability.may_arrive(page):
            page.passed_over = Page.PassedOver.UNREACHABLE
    Page.objects.bulk_update([page for page in pages if page.passed_over], ["passed_over"])
    return bool(pages) and all(page.passed_over for page in pages)


def _has_resolved(notification: Notification) -> bool:
    return bool(import_string(settings.NAVI_ALERT_HAS_RESOLVED)(notification))


def _end_as_resolved(pk: int) -> None:
    end(Notification.objects.filter(pk=pk), outcome="Its alert has resolved.")
    Notification.objects.filter(pk=pk).update(resolved_at=timezone.now())
    commit_log.info("on_call.resolved", notification=pk)


def _give_up(lease: Lease[Escalation], reason: str, detail: str) -> None:
    """The steps cannot be taken, and waking everyone is better than waking nobody."""
    escalation = lease.job
    with locks.writing():
        lease.release(step=escalation.step + 1, next_step_at=None)
        _page(escalation, Roster(escalation.workspace).responders.values())


queue = Queue(
    Escalation,
    handle=_advance,
    give_up=_give_up,
    lane=Lane.QUICK,
    related=("workspace", "notification"),
)
