"""Keeps the search index up to date, behind the acks and the reactions."""

import time
from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from agents.folding import fold
from sessions_app import locks
from sessions_app.models import Message, Session
from synapse_app.history import grams, purge, texts
from synapse_app.models import Attempt, Delivery, DeliveryWords, IndexRebuild, MessageWords

WORDS: dict[type[Any], type[Any]] = {Delivery: DeliveryWords, Message: MessageWords}

# These keep a transaction short, since an ack on SQLite has to wait for it.
ROWS_AT_ONCE = 100
GRAMS_AT_ONCE = 30_000
SECONDS_AT_A_TIME = 0.25
# An event that ends within this time is read only once, with its receipt.
SETTLING = timedelta(seconds=30)


def catch_up() -> bool:
    """Index what is waiting, newest first, for a moment. False if some is left."""
    deadline = time.monotonic() + SECONDS_AT_A_TIME
    settled = Q(ended_at__isnull=False) | Q(created_at__lt=timezone.now() - SETTLING)
    deliveries = Delivery.objects.filter(settled, to_index=True)
    messages = Message.objects.filter(to_index=True)
    while time.monotonic() < deadline and not purge.is_merging():
        added = _add(deliveries, "workspace", "ended_at", "session")
        added += _add(messages, "session__workspace")
        if not (added or _queue_outdated()):
            return not purge.is_merging()
    return False


@receiver(pre_delete, sender=Session)
def forget_answers(instance: Session, **_: Any) -> None:
    """An event is indexed with its answer, which goes with the session."""
    replayed = Attempt.objects.filter(session=instance).values("delivery")
    for answered in (Q(session=instance), Q(pk__in=replayed)):
        events = Delivery.objects.filter(answered)
        events.update(to_index=True)
        DeliveryWords.objects.filter(of__in=events).delete()


def _add(waiting: QuerySet[Any], owner: str, *version: str) -> int:
    """A row whose `version` fields change while it is read stays waiting."""
    rows, words = waiting.model.objects, WORDS[waiting.model]
    state = ("pk", owner, *version)
    seen = {row[0]: row for row in waiting.order_by("-id").values_list(*state)[:ROWS_AT_ONCE]}
    entries, room = {}, GRAMS_AT_ONCE
    for pk, text in texts.read(rows.filter(pk__in=seen)):
        found = grams.to_index(fold("\n".join(text.values())))
        entries[pk] = words(of_id=pk, words=" ".join([grams.owner(seen[pk][1]), *found]))
        if (room := room - len(found)) <= 0:
            break
    if not entries:
        return 0
    with locks.writing():
        if purge.is_merging():
            return 0
        locked = rows.filter(pk__in=entries).select_for_update(
            of=["self"], no_key=True, skip_locked=True
        )
        current = [entries[row[0]] for row in locked.values_list(*state) if row == seen[row[0]]]
        words.objects.bulk_create(
            current, update_conflicts=True, unique_fields=["of"], update_fields=["words"]
        )
        return int(rows.filter(pk__in=[entry.pk for entry in current]).update(to_index=False))


def _queue_outdated() -> bool:
    """Have the next few rows of a rebuild indexed again. False if no rebuild is under way."""
    if not IndexRebuild.objects.exists():
        return False
    with locks.named(0, "rebuild"):
        for model, words in WORDS.items():
            for rebuild in IndexRebuild.objects.filter(table_name=words._meta.db_table):
                outdated = words.objects.filter(pk__lte=rebuild.up_to).order_by("-of_id")
                if ids := list(outdated.values_list("pk", flat=True)[:ROWS_AT_ONCE]):
                    model.objects.filter(pk__in=ids).update(to_index=True)
                    rebuild.up_to = ids[-1] - 1
                    rebuild.save()
                else:
                    rebuild.delete()
    return True
