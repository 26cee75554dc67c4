"""Keeps the full-text index up to date, behind the acks and the reactions."""

import re
import time
from datetime import timedelta
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Left
from django.utils import timezone

from sessions_app import locks
from sessions_app.models import Message, Workspace
from sessions_app.models.fields import PackedTextField
from synapse_app.history import purge, words
from synapse_app.models import Delivery
from synapse_app.models.history import DeliveryWords, MessageWords

AT_ONCE = 100
SECONDS_AT_A_TIME = 0.25
# An event that ends within this time is read only once, with its receipt.
SETTLING = timedelta(seconds=30)
RECEIPT_TEXTS = ("status", "reason", "detail", "rule", "understood", "task", "session_key")

_ESCAPES = re.compile(r"\\(?:u00[01].|[bfnrt\\])")


def catch_up(workspace: Workspace | None = None) -> bool:
    """Index what is waiting, newest first, for a moment. False if some is left."""
    deadline = time.monotonic() + SECONDS_AT_A_TIME * (4 if workspace else 1)
    deliveries = Delivery.objects.filter(to_index=True)
    messages = Message.objects.filter(to_index=True)
    if workspace:
        # With + 0 the database reads the few waiting rows, and not all of the workspace's.
        deliveries = deliveries.alias(owner=F("workspace") + 0).filter(owner=workspace.pk)
        messages = messages.alias(owner=F("session__workspace") + 0).filter(owner=workspace.pk)
    elif purge.is_merging():
        return False
    else:
        settled = Q(ended_at__isnull=False) | Q(created_at__lt=timezone.now() - SETTLING)
        deliveries = deliveries.filter(settled)
    start = Left("envelope_json", words.MOST_CHARACTERS, output_field=PackedTextField())
    while _add(deliveries, DeliveryWords, "ended_at", "workspace", *RECEIPT_TEXTS, start) + _add(
        messages, MessageWords, "created_at", "session__workspace", "content"
    ):
        if time.monotonic() > deadline:
            return False
    return True


def _add(waiting: QuerySet[Any], model: type[Any], version: str, owner: str, *texts: Any) -> int:
    """A row whose `version` field changes while it is read stays waiting."""
    entries = {}
    for pk, seen, workspace_id, *values in waiting.order_by("-id").values_list(
        "pk", version, owner, *texts
    )[:AT_ONCE]:
        found = words.to_index(_ESCAPES.sub(" ", "\n".join(values)))
        entries[pk, seen] = model(of_id=pk, words=" ".join([words.owner(workspace_id), *found]))
    if not entries:
        return 0
    with locks.writing():
        rows = waiting.model.objects.filter(pk__in=[pk for pk, _ in entries])
        locked = rows.select_for_update(no_key=True, skip_locked=True).values_list("pk", version)
        current = [entries[key] for key in locked if key in entries]
        model.objects.bulk_create(
            current, update_conflicts=True, unique_fields=["of"], update_fields=["words"]
        )
        return int(rows.filter(pk__in=[entry.pk for entry in current]).update(to_index=False))
