"""What a process makes sure of before it does anything else."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from navi_project.postgresql.base import DatabaseWrapper
from sessions_app.accounts import keys
from sessions_app.errors import Refusal

MIGRATION_LOCK = 0x6E617669


def prepare_database() -> None:
    """Migrate, one process at a time, and check that this process has the right SECRET_KEY."""
    try:
        if _needs_migrating():
            with _one_at_a_time():
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        matches = keys.adopt_secret_keys()
    except (OperationalError, psycopg.OperationalError) as error:
        raise CommandError(f"The database cannot be reached: {error}") from error
    if not matches:
        raise CommandError(
            "This database was set up with another SECRET_KEY, and its secrets cannot be read "
            "without it. Set SECRET_KEY to that key; a generated one is in the file secret_key "
            "in the data folder of the first host. If you are changing the key, keep the other "
            "one in SECRET_KEY_FALLBACKS until `rotate_key` has run."
        )


def _needs_migrating() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with (settings.NAVI_DATA_DIR / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    # The lock is a transaction's, on a connection of its own. Behind PgBouncer, a session's lock
    # would stay with a server connection that the unlocking statement may not get.
    with psycopg.connect(**connection.get_connection_params()) as guard, _without_timeouts():
        guard.execute("SET LOCAL lock_timeout = 0")
        guard.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        guard.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        yield


@contextmanager
def _without_timeouts() -> Iterator[None]:
    """A migration may wait long for a table, and work long between two statements."""
    database = cast(DatabaseWrapper, connection)
    usual, database.transaction_timeouts = database.transaction_timeouts, {}
    try:
        yield
    finally:
        database.transaction_timeouts = usual


class NaviCommand(BaseCommand):
    """A command that works on a fresh installation too, and prints a refusal as one line."""

    def execute(self, *args: Any, **options: Any) -> Any:
        prepare_database()
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from refusal
