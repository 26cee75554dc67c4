"""Finds rows by their words, through SQLite's FTS5 or PostgreSQL's GIN index."""

from collections.abc import Iterator
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from sessions_app.errors import Refusal
from sessions_app.models import Workspace
from synapse_app.history import index, words
from synapse_app.models import Delivery
from synapse_app.models.history import DeliveryWords, MessageWords, Words

MOST_WORDS = 30
CHUNK = 500


def _ids(
    model: type[Words], workspace: Workspace, query: str, *, before: int | None = None
) -> Iterator[list[int]]:
    """The ids of the rows that have every word of the query, newest first, a chunk at a time."""
    found = words.to_find(query)
    if len(found) > MOST_WORDS:
        raise Refusal(f"A search has at most {MOST_WORDS} words.", field="q")
    limit = before or 2**62
    while found and (chunk := _match(model, [*found, words.owner(workspace.pk)], limit)):
        yield chunk
        if len(chunk) < CHUNK:
            return
        limit = chunk[-1]


def among(
    rows: QuerySet[Any], workspace: Workspace, query: str, *, most: int, before: int | None = None
) -> list[int]:
    """The ids of the newest of these deliveries or messages that match."""
    index.catch_up(workspace)
    model = DeliveryWords if rows.model is Delivery else MessageWords
    found: list[int] = []
    for chunk in _ids(model, workspace, query, before=before):
        found += sorted(
            rows.filter(pk__in=chunk).order_by().values_list("pk", flat=True), reverse=True
        )
        if len(found) >= most:
            break
    return found[:most]


def _match(model: type[Words], wanted: list[str], before: int) -> list[int]:
    table = model._meta.db_table
    if connection.vendor == "sqlite":
        query = " ".join(f'"{word}"' for word in wanted)
        sql = (
            f"SELECT rowid FROM {table}_fts WHERE {table}_fts MATCH %s AND rowid < %s ORDER BY "
            "rowid DESC"
        )
    else:
        query = " & ".join(f"'{word}'" for word in wanted)
        sql = (
            f"SELECT of_id FROM {table} WHERE array_to_tsvector(string_to_array(words, ' ')) "
            "@@ %s::tsquery AND of_id < %s ORDER BY of_id DESC"
        )
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} LIMIT {CHUNK}", [query, before])
        return [pk for (pk,) in cursor.fetchall()]
