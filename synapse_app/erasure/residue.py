"""Takes erased words out of the database's own files, where they outlast their rows.

Call these outside a transaction.
"""

from django.apps import apps
from django.db import connection

from sessions_app import locks

# Writers wait while the log is emptied, so it gives way to a reader that takes longer than this.
PATIENCE_IN_MILLISECONDS = 100


def clear() -> bool:
    """False if a reader was in the way."""
    return empty_the_log() if connection.vendor == "sqlite" else _vacuum()


def empty_the_log() -> bool:
    """SQLite overwrites what it deletes, but its write-ahead log still has the earlier pages."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")  # Most of the work, with nobody waiting.
        [usual] = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {PATIENCE_IN_MILLISECONDS}")
        try:
            with locks.sqlite_turn:
                is_busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")
    return not is_busy


def _vacuum() -> bool:
    """PostgreSQL keeps each earlier version of a row, and samples of values for its planner."""
    tables = {model._meta.db_table for model in apps.get_models()}
    with connection.cursor() as cursor:
        cursor.execute(f"VACUUM (ANALYZE) {', '.join(map(connection.ops.quote_name, tables))}")
    return True
