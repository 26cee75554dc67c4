"""Stores authentic events, each exactly once."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import structlog
from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from agents.readers.files.attached import Attached
from agents.text import clip
from sessions_app import prepared
from sessions_app.files import files, storage
from sessions_app.live import stream
from sessions_app.queue.wakeups import wake
from synapse_app import wire
from synapse_app.files import attachments
from synapse_app.inbound import rejected
from synapse_app.models import DedupeKey, Delivery, Target

log = structlog.get_logger()

RECOUNT_SECONDS = 2

# By user: when the backlog was last counted, and that count plus what came since.
_backlogs: dict[int, tuple[float, int]] = {}


class BacklogFull(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"The limit of {settings.NAVI_MAX_BACKLOG:,} unfinished events has been reached."
        )


@dataclass
class Arrival:
    keys: list[DedupeKey]
    """It is a duplicate if any of them is known."""
    delivery: Delivery
    target: Target
    dedupe_by_body: bool
    files: Sequence[Attached]
    is_duplicate: bool = False


def hub_scope(workspace_id: int) -> str:
    return f"user:{workspace_id}"  # Stored keys were hashed with this word, so it stays.


def scopes_of(target: Target) -> list[str]:
    """The hub's ids are unique, but one event may go to two workspaces. Others' ids collide."""
    if not target.is_hub:
        return [f"target:{target.pk}"]
    return target.hub_scopes or [hub_scope(target.workspace_id)]


def admit(*, target: Target, event: wire.Event, body: bytes, **fields: Any) -> Arrival:
    """Prepare an event's rows. A duplicate is admitted even when the backlog is full."""
    now = timezone.now()
    keys = _keys(target, event)
    if event.dedupe_window:
        keys[0].expires_at = now + event.dedupe_window
        DedupeKey.objects.filter(pk=keys[0].pk, expires_at__lte=now).delete()
    if not _has_room(target.workspace_id) and not _known(keys):
        raise BacklogFull
    attached = [*map(files.put_away, event.files)]
    delivery = Delivery(
        workspace_id=target.workspace_id,
        target_id=target.pk,
        event_id=event.event_id,
        event_id_digest=Delivery.digest_of(event.event_id),
        event_type=event.event_type,
        title=target.sender.title(event.envelope),
        natural_key=event.natural_key,
        envelope_json=json.dumps(event.envelope, ensure_ascii=False),
        body=body,
        file_count=len(attached),
        files_ready_for=int(attachments.are_ready(attached)),
        created_at=now,
        started_at=now,
        due_at=now,
        **fields,
    )
    return Arrival(keys, delivery, target, event.dedupe_by_body, attached)


def store(arrivals: Sequence[Arrival]) -> None:
    """Commit them together, or one by one if that shows that some are duplicates."""
    if not arrivals:
        return
    try:
        with transaction.atomic():
            prepared.insert(*(key for arrival in arrivals for key in arrival.keys))
            prepared.insert(*(arrival.delivery for arrival in arrivals))
            for arrival in arrivals:
                attachments.add(arrival.delivery, arrival.files)
    except IntegrityError:
        if len(arrivals) > 1:
            for arrival in arrivals:
                arrival.delivery.pk = None
                store([arrival])
        elif known := _known(arrivals[0].keys):
            _take_repeat(arrivals[0], known)
        else:
            raise


def unseen(*, target: Target, events: Sequence[wire.Event]) -> list[wire.Event]:
    """For a source that lists the same events at each look."""
    digests = [[key.pk for key in _keys(target, event)] for event in events]
    known = DedupeKey.objects.only("pk").in_bulk([each for own in digests for each in own])
    return [event for event, own in zip(events, digests, strict=True) if not known.keys() & own]


def pass_over(*, target: Target, events: Sequence[wire.Event]) -> None:
    """Count these as seen, without a delivery."""
    keys = [key for event in events for key in _keys(target, event)]
    DedupeKey.objects.bulk_create(keys, batch_size=1000, ignore_conflicts=True)


def announce(arrivals: Sequence[Arrival]) -> None:
    """Tell the log, a worker, and the pages that the owners have open."""
    for arrival in arrivals:
        delivery = arrival.delivery
        log.info(
            "synapse.delivery_duplicate" if arrival.is_duplicate else "synapse.delivery_accepted",
            delivery=delivery.pk,
            event_id=clip(delivery.event_id, 200),
            workspace=delivery.workspace_id,
        )
    if owners := {
        arrival.delivery.workspace_id for arrival in arrivals if not arrival.is_duplicate
    }:
        wake(Delivery)
    for workspace_id in owners:
        stream.changed(workspace_id, "deliveries")


def _keys(target: Target, event: wire.Event) -> list[DedupeKey]:
    ids = [event.dedupe_id, *filter(None, [event.second_dedupe_id])]
    return [
        DedupeKey(
            digest=hashlib.sha256(f"{scope}\n".encode() + each).hexdigest(),
            body_digest=event.body_digest,
        )
        for scope in scopes_of(target)
        for each in dict.fromkeys(ids)
    ]


def _known(keys: list[DedupeKey]) -> DedupeKey | None:
    return DedupeKey.objects.filter(pk__in=[key.pk for key in keys]).first()


def _take_repeat(arrival: Arrival, known: DedupeKey) -> None:
    """Its id has been seen. The first content under an id is keyed by the id alone."""
    content = arrival.keys[0].body_digest
    differs = content and known.body_digest and content != known.body_digest
    if differs and arrival.dedupe_by_body:
        arrival.keys = [
            DedupeKey(digest=Delivery.digest_of(known.pk + content), body_digest=content)
        ]
        store([arrival])
        return
    arrival.is_duplicate = True
    for file in arrival.files:
        storage.let_go(file.path)
    if differs:
        rejected.record_reused_id(target=arrival.target, event_id=arrival.delivery.event_id)


def _has_room(workspace_id: int) -> bool:
    """Counting on each event would make acks slower the longer the backlog."""
    counted_at, backlog = _backlogs.get(workspace_id, (0.0, settings.NAVI_MAX_BACKLOG))
    if backlog >= settings.NAVI_MAX_BACKLOG or time.monotonic() - counted_at > RECOUNT_SECONDS:
        counted_at = time.monotonic()
        backlog = Delivery.objects.filter(
            workspace_id=workspace_id, status__in=Delivery.UNFINISHED
        ).count()
    _backlogs[workspace_id] = counted_at, backlog + 1
    return bool(backlog < settings.NAVI_MAX_BACKLOG)
