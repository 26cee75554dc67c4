from typing import Any

from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    """Begins each transaction by setting the database's `TRANSACTION_TIMEOUTS`, in milliseconds.

    They cannot be set once for the connection. PgBouncer refuses start-up options, and in
    transaction mode it gives each transaction whichever server connection is free.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.transaction_timeouts: dict[str, int] = self.settings_dict["TRANSACTION_TIMEOUTS"]

    def _set_autocommit(self, autocommit: bool) -> None:
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if self.transaction_timeouts and not autocommit:
            timeouts = self.transaction_timeouts.items()
            with self.wrap_database_errors:
                self.connection.execute(";".join(f"SET LOCAL {k} = {v:d}" for k, v in timeouts))
