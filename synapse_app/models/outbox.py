import uuid
from typing import ClassVar

from django.db import models

from sessions_app.models import OutboxMessage
from sessions_app.models.workspaces import HeldManager

HUB = "hub"


def new_dedup_key() -> str:
    return f"navi:{uuid.uuid4()}"


class HubEvents(HeldManager["OutboxEvent"]):
    def get_queryset(self) -> models.QuerySet["OutboxEvent"]:
        return super().get_queryset().filter(transport=HUB)


class OutboxEvent(OutboxMessage):
    """The outbox's events for the hub, each committed together with what it reports."""

    objects: ClassVar[HubEvents] = HubEvents()

    class Meta:
        proxy = True
