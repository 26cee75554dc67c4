"""Transactions that keep two workers, in any processes, from changing one thing at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import connection, transaction

# SQLite waits for its write lock by sleeping and trying again, so a worker's many threads would
# crowd the gateway out. With this lock only one of them competes at a time.
sqlite_turn = threading.RLock()


@contextmanager
def writing() -> Iterator[None]:
    """A transaction. On SQLite it is a lock too, since SQLite admits one writer at a time."""
    waits_for_sqlite = connection.vendor == "sqlite" and not connection.in_atomic_block
    with sqlite_turn if waits_for_sqlite else nullcontext(), transaction.atomic():
        yield


@contextmanager
def named(workspace_id: int, name: str) -> Iterator[None]:
    """A transaction that holds the workspace's lock of this name, such as "rules"."""
    with writing():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))",
                    [f"{workspace_id}:{name}"],
                )
        yield
