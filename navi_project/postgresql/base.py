"""Django's PostgreSQL backend, holding a pooled connection only while it is in use.

Django would keep a thread's connection until its request ends. navi's threads wait long for models,
tools and other services, and would drain the pool. So a connection goes back as soon as its
statement or transaction has ended, and no other code has to think of it. As behind PgBouncer in
transaction mode, nothing may rely on the state of a database session.
"""

from typing import Any
from weakref import WeakSet

from django.db.backends import utils
from django.db.backends.postgresql import base, features


class Cursor(utils.CursorWrapper):
    def close(self) -> None:
        self.cursor.close()
        if self.db.autocommit:
            self.db.give_back()


class DebugCursor(Cursor, base.CursorDebugWrapper):
    pass


class DatabaseFeatures(features.DatabaseFeatures):
    # Or `iterator()` would keep its cursor open, although all of its rows have arrived.
    can_use_chunked_reads = False


class DatabaseWrapper(base.DatabaseWrapper):
    features_class = DatabaseFeatures

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.transaction_timeouts: dict[str, int] = self.settings_dict["TRANSACTION_TIMEOUTS"]
        self._cursors: WeakSet[Any] = WeakSet()
        self._is_connecting = False

    def give_back(self) -> None:
        """Outside a transaction: return the connection to the pool, unless a cursor is open."""
        if self.pool and not self._is_connecting and all(each.closed for each in self._cursors):
            self._close()  # type: ignore[attr-defined]

    def connect(self) -> None:
        self._cursors.clear()
        self._is_connecting = True
        try:
            super().connect()
        finally:
            self._is_connecting = False

    def get_autocommit(self) -> bool:
        # Django would take a connection just to answer this.
        return self.autocommit if self.connection or self.in_atomic_block else True

    def make_cursor(self, cursor: Any) -> Cursor:
        self._cursors.add(cursor)
        return Cursor(cursor, self)

    def make_debug_cursor(self, cursor: Any) -> DebugCursor:
        self._cursors.add(cursor)
        return DebugCursor(cursor, self)

    def _set_autocommit(self, autocommit: bool) -> None:
        """Django turns it off to begin a transaction, and on when that has ended."""
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if autocommit:
            self.give_back()
        elif timeouts := self.transaction_timeouts.items():
            # In milliseconds. They cannot be set once for the connection: PgBouncer refuses
            # start-up options, and gives each transaction whichever server connection is free.
            with self.wrap_database_errors:
                self.connection.execute(";".join(f"SET LOCAL {k} = {v:d}" for k, v in timeouts))
