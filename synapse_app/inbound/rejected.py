"""Keeps a target's latest refused requests, so that its owner can see what the sender may not."""

import time
from uuid import UUID

from django.db import transaction

from agents.text import clip, storable
from synapse_app import wire
from synapse_app.models import Target

KEPT = 20
# Anybody can cause a refusal, so they must not be able to cause a write with each request.
QUIET_SECONDS = 1

_last_recorded: dict[tuple[UUID, str], float] = {}


def record(*, target: Target, refusal: wire.Refused) -> None:
    key, now = (target.pk, refusal.cause), time.monotonic()
    if key in _last_recorded and now - _last_recorded[key] < QUIET_SECONDS:
        return
    _last_recorded[key] = now
    with transaction.atomic():
        target.refusals.create(cause=refusal.cause, detail=clip(storable(refusal.detail), 300))
        target.refusals.filter(pk__in=target.refusals.values("pk")[KEPT:]).delete()
