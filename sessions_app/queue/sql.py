"""The queue's most frequent statements, by hand: the ORM takes longer to build one than the
database takes to run it."""

from datetime import datetime
from typing import Any

from django.db import connection
from django.utils import timezone

from sessions_app.models import Job


def next_due(model: type[Job], *, after_workspace: int, unless: str = "") -> int | None:
    """The oldest due row of the next workspace in turn. The flag `unless` rules a row out."""
    due = f"SELECT id FROM {model._meta.db_table} WHERE due_at <= %(now)s"
    if unless:
        due += f" AND NOT {unless}"
    first = "ORDER BY workspace_id, due_at, id LIMIT 1"
    return _value(
        f"SELECT COALESCE(({due} AND workspace_id > %(workspace)s {first}), ({due} {first}))",
        {"now": _time(timezone.now()), "workspace": after_workspace},
    )


def earliest_due(model: type[Job]) -> int | None:
    return _value(
        f"SELECT id FROM {model._meta.db_table} WHERE due_at <= %(now)s ORDER BY due_at LIMIT 1",
        {"now": _time(timezone.now())},
    )


def claim(
    model: type[Job], pk: int, *, holder: str, until: datetime, from_others_only: bool
) -> int | None:
    """Take the row if it is still due, and return its new epoch.

    A due row that names a holder was never released, which counts as a crash.
    """
    not_ours = "AND holder <> %(holder)s" if from_others_only else ""
    return _value(
        f"UPDATE {model._meta.db_table} SET holder = %(holder)s, due_at = %(until)s, "
        "epoch = epoch + 1, crashes = crashes + CASE holder WHEN '' THEN 0 ELSE 1 END "
        f"WHERE id = %(id)s AND due_at <= %(now)s {not_ours} RETURNING epoch",
        {"id": pk, "holder": holder, "until": _time(until), "now": _time(timezone.now())},
    )


def _time(moment: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)


def _value(statement: str, parameters: dict[str, Any]) -> int | None:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return next((value for (value,) in cursor.fetchall()), None)
