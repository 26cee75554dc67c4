"""What schedules and expectations share: their checks, and the event that a firing makes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.profiles.profile import ASSISTANT
from agents.text import clip, tidy
from sessions_app import cron_lines, locks
from sessions_app.conversations import conversations
from sessions_app.errors import Conflict, Refusal, check_fields
from sessions_app.live import stream
from sessions_app.models import Job, Level, Workspace
from sessions_app.notifications import inbox
from sessions_app.providers import catalogue
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, Queue
from sessions_app.queue.wakeups import wake
from sessions_app.trust.parties import Party
from sessions_app.workspaces import audit
from synapse_app import wire
from synapse_app.inbound import intake
from synapse_app.models import Delivery, Target
from synapse_app.models.clock import Timer

T = TypeVar("T", bound=Timer)

MAX_TIMERS = 500
AFTER_FULL_BACKLOG = timedelta(minutes=1)
FIELDS = ("name", "is_active", "cron", "action", "task", "profile_id", "session_key", "level")


def fill(timer: Timer, fields: Mapping[str, Any]) -> None:
    """Set the fields, and check those that all timers have."""
    routing_before = (timer.action, timer.profile_id) if timer.pk else None
    for name, value in fields.items():
        setattr(timer, name, tidy(value) if isinstance(value, str) else value)
    timer.action, timer.level = timer.action.lower(), timer.level.lower()
    timer.session_key = conversations.fold(timer.session_key)
    timer.cron = cron_lines.clean(timer.cron)
    timer.name = " ".join((timer.name or clip(timer.task, 60)).split())
    check_fields(
        timer, exclude=[f.name for f in timer._meta.fields if f.is_relation or not f.editable]
    )
    # An account that lost its role can still edit its old timers. Their events get the fallback.
    if timer.profile_id and routing_before != (timer.action, timer.profile_id):
        timer.profile_id = catalogue.require(timer.workspace, timer.profile_id).id


def add(timer: Timer) -> None:
    kind = type(timer)
    with locks.named(timer.workspace_id, "timers"):
        if kind._default_manager.filter(workspace=timer.workspace).count() >= MAX_TIMERS:
            message = f"There can be at most {MAX_TIMERS} {kind._meta.verbose_name_plural}."
            raise Refusal(message, code="limit")
        timer.save()
        record(timer, "created")
    _announce(timer)


@contextmanager
def editing(timer: T) -> Iterator[T]:
    """Locks and rereads the timer, and saves it afterwards. A firing under way is undone."""
    with locks.writing():
        try:
            timer.refresh_from_db(
                from_queryset=QuerySet(type(timer)).select_for_update(no_key=True)
            )
        except ObjectDoesNotExist:
            raise Conflict("It has been deleted.", code="deleted") from None
        timer.epoch, timer.holder, timer.crashes, timer.strikes = timer.epoch + 1, "", 0, 0
        before = audit.values_of(timer, _settings_of(timer))
        yield timer
        if timer.pk:
            timer.save()
            if fields := audit.differing(timer, before):
                record(timer, "changed", fields=fields)
        _announce(timer)


@transaction.atomic
def delete(*, timer: Timer) -> None:
    record(timer, "deleted")
    timer.delete()
    _announce(timer)


def record(timer: Timer, deed: str, **details: Any) -> None:
    """By its number, since the agent may have made its name from an event's words."""
    kind = timer._meta.model_name
    audit.record(timer.workspace_id, f"{kind}.{deed}", f"{kind} {timer.pk}", **details)


def _settings_of(timer: Timer) -> list[str]:
    own = set(timer._meta.fields) - set(Job._meta.fields)
    return [field.attname for field in own if field.editable]


def fire(
    timer: Timer,
    event_type: str,
    *,
    occasion: str,
    note: str = "",
    facts: Mapping[str, Any],
    key: str = "",
    **fields: Any,
) -> Delivery | None:
    """Store the timer's event, in the caller's transaction. None if this occasion has had one.

    The event says how it is routed, so that a replay does not depend on the timer.
    `key` is that of the conversation that a follow-up belongs to.
    """
    kind = event_type.partition(".")[0]
    payload = {name: getattr(timer, name) for name in FIELDS if name != "is_active"}
    payload |= {"timer": kind.replace("_", "-").capitalize(), "id": timer.pk, "note": note, **facts}
    if payload["action"] == Timer.Action.ROUTE and not payload["profile_id"]:
        payload["profile_id"] = "" if kind == "follow_up" else ASSISTANT
    event_id = f"{kind}:{timer.pk}:{occasion}"
    event = wire.Clock().event(payload, event_id=event_id, event_type=event_type, natural_key=key)
    clock = clock_of(timer.workspace)
    fields = {"sources": [Party.target(clock.pk)]} | fields
    arrival = intake.admit(target=clock, event=event, body=b"", **fields)
    intake.store([arrival])
    transaction.on_commit(lambda: intake.announce([arrival]))
    stream.changed(timer.workspace_id, "timers")
    return None if arrival.is_duplicate else arrival.delivery


@contextmanager
def firing(lease: Lease[Any]) -> Iterator[None]:
    """The transaction in which a timer fires. Senders wait for it, so long reads come before."""
    try:
        with locks.writing():
            lease.write()
            yield
    except intake.BacklogFull:
        lease.release(due_at=timezone.now() + AFTER_FULL_BACKLOG)


def queue_of(model: type[T], handle: Callable[[Lease[T]], None]) -> Queue[T]:
    return Queue(model, handle=handle, give_up=_give_up, lane=Lane.QUICK, by_calendar=True)


@transaction.atomic
def _give_up(lease: Lease[Any], reason: str, detail: str) -> None:
    lease.release(is_active=False)
    inbox.create(
        workspace_id=lease.job.workspace_id,
        message=f"“{lease.job}” could not fire, and has been paused. {detail}",
        level=Level.WARNING,
        link=lease.job.get_absolute_url(),
    )


def clock_of(workspace: Workspace) -> Target:
    defaults = {
        "token_ref": wire.Clock.label,
        "secret_digest": f"clock of {workspace.pk}",
        "is_polled": True,
    }
    return Target.objects.get_or_create(
        workspace=workspace, scheme=wire.Clock.name, defaults=defaults
    )[0]


def _announce(timer: Timer) -> None:
    wake(type(timer))
    stream.changed(timer.workspace_id, "timers")
