"""The one way out of navi, with one retry policy. Each transport only makes a single try."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import structlog
from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string

from sessions_app import locks, signals
from sessions_app.live import stream
from sessions_app.models import Backoff, OutboxMessage
from sessions_app.notifications import backoff, copies
from sessions_app.notifications.transports import SendError, Transport
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, LeaseLost, Queue
from sessions_app.queue.wakeups import wake

log = structlog.get_logger()

Status = OutboxMessage.Status
TELL_AFTER_TRIES = 3
WAIT_FOR_PREDECESSOR = timedelta(seconds=1)


def transport_of(name: str) -> Transport:
    return import_string(settings.NAVI_TRANSPORTS[name])()


def send(lease: Lease[OutboxMessage]) -> None:
    message, transport = lease.job, transport_of(lease.job.transport)
    if (person := message.recipient) and not person.is_active:
        return give_up(lease, "account_inactive", "The account has been deactivated.")
    if person and message.reader is None:
        return _drop(lease, f"{person} is no longer a member.")
    if copies.put_off(lease):
        return None
    if transport.must_wait(message):
        return lease.release(due_at=timezone.now() + WAIT_FOR_PREDECESSOR)
    service = transport.service(message)
    try:
        is_trial = backoff.admit(service)
    except backoff.Paused as paused:
        return _wait(lease, transport, paused, paused.pause)
    copies.fold_backlog(lease)
    is_revision = message.status == Status.DELIVERED
    with lease.act():
        try:
            remote_id = transport.send(message)
        except SendError as error:
            return _note_failure(lease, transport, error, was_trial=is_trial)
        with locks.writing():
            _end(lease, Status.DELIVERED, "", sent_at=timezone.now(), remote_id=remote_id)
            transport.delivered(message)
            if not is_revision:
                copies.revise_if_overtaken(message)
    if is_trial or message.retrying_since:
        service_is_back(
            service,
            transport=message.transport,
            channel=message.channel_id,
            subscription=message.subscription_id,
        )
    return None


def send_now(message: OutboxMessage) -> None:
    """Make the first try at a message that was queued with a holder."""
    with suppress(LeaseLost):
        send(Lease(message))


def give_up(lease: Lease[OutboxMessage], reason: str, detail: str) -> None:
    message = lease.job
    with locks.writing():
        if message.status == Status.DELIVERED:
            lease.release()  # It has arrived, and only an edit of it has failed.
        else:
            _end(lease, Status.FAILED, detail)
            transport_of(message.transport).failed(message, detail)
            signals.copy_failed.send(OutboxMessage, copy=message)


def _drop(lease: Lease[OutboxMessage], detail: str) -> None:
    """End a copy that must not be sent, through no fault of its channel."""
    with locks.writing():
        if lease.job.status == Status.DELIVERED:
            lease.release()
        else:
            _end(lease, Status.FAILED, detail)


def service_is_back(service: str, **place: Any) -> None:
    """End its pause. The messages for this place need not sit out their backoff either."""
    backoff.end(service)
    now = timezone.now()
    waiting = OutboxMessage.objects.filter(**place, due_at__gt=now, holder="", is_collecting=False)
    if waiting.update(due_at=now):
        wake(OutboxMessage)


def _note_failure(
    lease: Lease[OutboxMessage], transport: Transport, error: SendError, *, was_trial: bool
) -> None:
    message = lease.job
    log.warning(transport.failure_event, outbox_event=message.pk, error=str(error))
    if error.permanent:
        give_up(lease, "undeliverable", str(error))
        if was_trial:
            backoff.end(transport.service(message))
    else:
        pause = backoff.note_failure(transport.service(message), error, was_trial=was_trial)
        _wait(lease, transport, error, pause)


def _wait(
    lease: Lease[OutboxMessage], transport: Transport, error: SendError, pause: Backoff
) -> None:
    message, was_tried = lease.job, not isinstance(error, backoff.Paused)
    retry = lease.next_try(error, patience=transport.patience, was_tried=was_tried)
    with locks.writing():
        if retry is None:
            copies.unfold(message, made_within=timedelta(seconds=transport.patience))
            return give_up(lease, "undeliverable", str(error))
        # One that has failed comes after those that only waited, in case the fault is its own.
        own_turn = retry["due_at"] if was_tried else pause.until
        lease.release(detail=str(error), **retry | {"due_at": max(own_turn, pause.until)})
        if max(pause.failures, message.retries) >= TELL_AFTER_TRIES:
            transport.keeps_failing(message, str(error))
        if message.status == Status.QUEUED:
            signals.copy_failed.send(OutboxMessage, copy=message)
    return None


def _end(lease: Lease[OutboxMessage], status: str, detail: str, **fields: Any) -> None:
    lease.release(status=status, detail=detail, is_collecting=False, **fields)
    if lease.job.notification:
        lease.job.folded.update(status=status, detail=detail, sent_at=lease.job.sent_at)
        stream.changed(lease.job.workspace_id, "deliveries")


queue = Queue(
    OutboxMessage,
    handle=send,
    give_up=give_up,
    lane=Lane.OUTBOUND,
    related=(
        "workspace",
        "run",
        "subscription__user",
        "channel__user",
        "channel__connection",
        "notification__approval",
    ),
)
