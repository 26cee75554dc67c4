"""Keeps a target's latest refused requests, so that its owner can see what the sender may not."""

import time
from uuid import UUID

from django.db import transaction

from agents.text import clip, storable
from sessions_app.models import Notification
from sessions_app.notifications import inbox
from synapse_app.models import Target

KEPT = 20
# Anybody can cause a refusal, so they must not be able to cause a write with each request.
QUIET_SECONDS = 1

_last_recorded: dict[tuple[UUID, str], float] = {}


REUSED_ID = "reused_id"


def record(*, target: Target, cause: str, detail: str, is_authentic: bool) -> None:
    """The owner is told once of each cause that turns their own sender away."""
    key, now = (target.pk, cause), time.monotonic()
    if key in _last_recorded and now - _last_recorded[key] < QUIET_SECONDS:
        return
    _last_recorded[key] = now
    detail = clip(storable(detail), 300)
    with transaction.atomic():
        target.refusals.create(cause=cause, detail=detail)
        target.refusals.filter(pk__in=target.refusals.values("pk")[KEPT:]).delete()
        if is_authentic:
            inbox.tell_once(
                workspace_id=target.workspace_id,
                topic=f"{_topic(target)}{cause}",
                message=f"Your target “{target}” turned a request from its sender away. {detail}",
                link=target.get_absolute_url(),
            )


def record_reused_id(*, target: Target, event_id: str) -> None:
    detail = (
        f"It had other content than an earlier one with the id “{clip(event_id, 60)}”, "
        "and was dropped as a duplicate. The target's page can switch that off."
    )
    record(target=target, cause=REUSED_ID, detail=detail, is_authentic=True)


def settle(target: Target) -> None:
    """After the owner has changed the target, they are told again."""
    told = Notification.objects.filter(
        workspace=target.workspace_id, topic__startswith=_topic(target)
    )
    told.update(topic="")


def _topic(target: Target) -> str:
    return f"refused:{target.pk}:"
