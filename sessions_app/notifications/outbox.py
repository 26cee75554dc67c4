"""The one way out of navi, with one retry policy. Each transport only makes a single try."""

from contextlib import suppress
from typing import Any

import structlog
from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string

from sessions_app import locks
from sessions_app.live import stream
from sessions_app.models import OutboxMessage
from sessions_app.notifications import copies
from sessions_app.notifications.transports import SendError, Transport
from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease, LeaseLost, Queue
from sessions_app.queue.wakeups import wake

log = structlog.get_logger()

Status = OutboxMessage.Status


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
    with lease.act():
        try:
            remote_id = transport.send(message)
        except SendError as error:
            return _retry_or_give_up(lease, transport, error)
        with locks.writing():
            _end(lease, Status.DELIVERED, "", sent_at=timezone.now(), remote_id=remote_id)
            transport.delivered(message)
    if message.retries:
        _hurry_the_rest(message)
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


def _drop(lease: Lease[OutboxMessage], detail: str) -> None:
    """End a copy that must not be sent, through no fault of its channel."""
    with locks.writing():
        if lease.job.status == Status.DELIVERED:
            lease.release()
        else:
            _end(lease, Status.FAILED, detail)


def _retry_or_give_up(lease: Lease[OutboxMessage], transport: Transport, error: SendError) -> None:
    message = lease.job
    log.warning(transport.failure_event, outbox_event=message.pk, error=str(error))
    if retry := lease.next_try(error, patience=transport.patience):
        with locks.writing():
            lease.release(detail=str(error), **retry)
            transport.retrying(message, str(error))
    else:
        give_up(lease, "undeliverable", str(error))


def _end(lease: Lease[OutboxMessage], status: str, detail: str, **fields: Any) -> None:
    lease.release(status=status, detail=detail, is_collecting=False, **fields)
    if lease.job.notification:
        lease.job.folded.update(status=status, detail=detail, sent_at=lease.job.sent_at)
        stream.changed(lease.job.workspace_id, "deliveries")


def _hurry_the_rest(message: OutboxMessage) -> None:
    """The service is back, so its other messages need not sit out their backoff."""
    now = timezone.now()
    OutboxMessage.objects.filter(
        transport=message.transport,
        channel=message.channel_id,
        subscription=message.subscription_id,
        due_at__gt=now,
        holder="",
        is_collecting=False,
    ).update(due_at=now)
    wake(OutboxMessage)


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
