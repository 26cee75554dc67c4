"""Takes deleted words out of the full-text index's own storage.

A search stops finding a row once it is deleted. But SQLite's FTS5 only adds a marker, which repeats
the words, and PostgreSQL's GIN never drops a word. Both indexes have to be written anew.
"""

import time
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from sessions_app import locks
from synapse_app.models import DeletedWords, DeliveryWords, MessageWords

# After this time, the worker that began a purge is taken to have died.
LONGEST_PURGE = timedelta(minutes=30)
PAGES_AT_ONCE = 200


def purge() -> None:
    """Call it outside a transaction. Events are stored and searched all the while."""
    for table in (DeliveryWords._meta.db_table, MessageWords._meta.db_table):
        noted, now = DeletedWords.objects.filter(table_name=table), timezone.now()
        if not noted.exists():
            continue
        with locks.named(0, "purge"):
            if noted.filter(claimed_at__gt=now - LONGEST_PURGE).exists():
                continue
            noted.update(claimed_at=now)
        # What is deleted from here on waits for the next purge.
        claimed = noted.filter(claimed_at=now)
        try:
            (_merge if connection.vendor == "sqlite" else _reindex)(table)
            claimed.delete()
        finally:
            claimed.update(claimed_at=None)


def is_merging() -> bool:
    """Words that are added while SQLite merges can keep some deleted ones alive."""
    claimed = DeletedWords.objects.filter(claimed_at__gt=timezone.now() - LONGEST_PURGE)
    return connection.vendor == "sqlite" and claimed.exists()


def _merge(table: str) -> None:
    """FTS5's `optimize` in short steps, between which other writers get their turn."""
    command = f"INSERT INTO {table}_fts ({table}_fts, rank) VALUES (%s, %s)"
    with locks.writing(), connection.cursor() as cursor:
        # By default a step gives up when a few new segments have come in between.
        cursor.execute(command, ["usermerge", 2])
    pages = -PAGES_AT_ONCE  # A negative number begins a merge of the whole index.
    while True:
        began = time.monotonic()
        with locks.writing(), connection.cursor() as cursor:
            before = connection.connection.total_changes
            cursor.execute(command, ["merge", pages])
            if connection.connection.total_changes - before < 2:
                return
        pages = PAGES_AT_ONCE
        time.sleep(time.monotonic() - began)


def _reindex(table: str) -> None:
    with connection.cursor() as cursor:
        # A REINDEX that was interrupted leaves its copy behind.
        for leftover in ("ccnew", "ccold"):
            cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {table}_gin_{leftover}")
        cursor.execute(f"REINDEX INDEX CONCURRENTLY {table}_gin")
        # The dead rows hold the words too, and so may the planner's statistics.
        cursor.execute(f"VACUUM (ANALYZE) {table}")
