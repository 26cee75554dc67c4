"""Reads and changes many rows in short statements.

SQLite has one writer at a time, so one long statement would keep every sender from its ack.
"""

import time
from collections.abc import Iterator
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from sessions_app import locks

ROWS_AT_ONCE = 200
BYTES_AT_ONCE = 4_000_000
# A row can be megabytes long, so a read begins with few, and takes more while they are small.
FEWEST_READ, MOST_READ = 4, 64


def read(rows: QuerySet[Any], *names: str) -> Iterator[tuple[Any, ...]]:
    """Each row's id and these values, in the order of the ids and in steady memory."""
    values = remaining = rows.order_by("pk").values_list("pk", *names)
    count = FEWEST_READ
    while step := list(remaining[:count]):
        yield from step
        if len(step) < count:
            return
        remaining = values.filter(pk__gt=step[-1][0])
        size = sum(len(value) for row in step for value in row if isinstance(value, str | bytes))
        count = min(max(count * BYTES_AT_ONCE // (size + 1), FEWEST_READ), 2 * count, MOST_READ)


def update(rows: QuerySet[Any], **fields: Any) -> int:
    """In the order of their ids."""
    updated = 0
    for step in _steps(rows):
        with locks.writing():
            updated += step.update(**fields)
    return updated


def delete(rows: QuerySet[Any]) -> int:
    """A row that is being changed meanwhile is left."""
    deleted = 0
    for step in _steps(rows):
        with locks.writing():
            # Asked again under a lock, since a replay or a message may have revived one.
            locked = step.select_for_update(of=["self"], skip_locked=True)
            still = list(locked.values_list("pk", flat=True))
            rows.model._default_manager.filter(pk__in=still).only("pk").delete()
        deleted += len(still)
    return deleted


def _steps(rows: QuerySet[Any]) -> Iterator[QuerySet[Any]]:
    """After each step, other writers get as much time as it took."""
    keys = remaining = rows.order_by("pk").values_list("pk", flat=True)
    pause = 0.0
    while step := list(remaining[:ROWS_AT_ONCE]):
        remaining = keys.filter(pk__gt=step[-1])
        if not connection.in_atomic_block:
            time.sleep(pause)
        began = time.monotonic()
        yield rows.filter(pk__in=step)
        pause = time.monotonic() - began
