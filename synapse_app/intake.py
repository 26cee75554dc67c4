"""Stores an authentic event exactly once."""

import hashlib
import json
import time

import structlog
from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from agents.text import clip
from sessions_app import stream
from sessions_app.work.wakeups import wake
from synapse_app import wire
from synapse_app.models import DedupeKey, Delivery, Target

log = structlog.get_logger()

RECOUNT_SECONDS = 2

# By user: when the backlog was last counted, and that count plus what came since.
_backlogs: dict[int, tuple[float, int]] = {}


class BacklogFull(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"The account has reached its limit of {settings.NAVI_MAX_BACKLOG:,} unfinished events."
        )


def store(*, target: Target, event: wire.Event, body: bytes) -> Delivery | None:
    """Commit the event. None means that it is a duplicate."""
    digest, now = _dedupe_digest(target, event), timezone.now()
    if event.dedupe_window:
        DedupeKey.objects.filter(digest=digest, expires_at__lte=now).delete()
    seen = DedupeKey.objects.filter(digest=digest)
    if not _has_room(target.user_id) and not seen.exists():
        raise BacklogFull
    delivery = Delivery(
        user_id=target.user_id,
        target=target,
        event_id=event.event_id,
        event_id_digest=Delivery.digest_of(event.event_id),
        event_type=event.event_type,
        natural_key=event.natural_key,
        envelope_json=json.dumps(event.envelope, ensure_ascii=False),
        body=body,
        created_at=now,
        started_at=now,
        due_at=now,
    )
    expires_at = now + event.dedupe_window if event.dedupe_window else None
    about = {"event_id": clip(event.event_id, 200), "user": target.user_id}
    try:
        with transaction.atomic():
            DedupeKey.objects.create(digest=digest, expires_at=expires_at)
            delivery.save()
    except IntegrityError:
        if not seen.exists():
            raise
        log.info("synapse.delivery_duplicate", **about)
        return None
    wake(Delivery)
    stream.changed(target.user_id, "deliveries")
    log.info("synapse.delivery_accepted", delivery=delivery.pk, **about)
    return delivery


def _dedupe_digest(target: Target, event: wire.Event) -> str:
    # The hub's ids are unique, but it may send one event to two users. Direct senders' ids collide.
    scope = f"user:{target.user_id}" if target.is_hub else f"target:{target.pk}"
    return hashlib.sha256(scope.encode() + b"\n" + event.dedupe_id).hexdigest()


def _has_room(user_id: int) -> bool:
    """Counting on each event would make acks slower the longer the backlog."""
    counted_at, backlog = _backlogs.get(user_id, (0.0, settings.NAVI_MAX_BACKLOG))
    if backlog >= settings.NAVI_MAX_BACKLOG or time.monotonic() - counted_at > RECOUNT_SECONDS:
        counted_at = time.monotonic()
        backlog = Delivery.objects.filter(user_id=user_id, status__in=Delivery.UNFINISHED).count()
    _backlogs[user_id] = counted_at, backlog + 1
    return bool(backlog < settings.NAVI_MAX_BACKLOG)
