"""Finds events and messages. The index names candidates, and their own text decides.

A search writes nothing. The rows that the index is behind on are simply candidates too.
"""

from collections.abc import Iterator
from typing import Any

from django.db import connection
from django.db.models import F, QuerySet

from sessions_app.models import Message, Workspace
from synapse_app.history import grams, index, matches, queries, texts
from synapse_app.models import Delivery, IndexRebuild

CHUNK = 500
READ_AT_ONCE = 64
MOST_UNINDEXED = 1000


def among(
    rows: QuerySet[Any], workspace: Workspace, typed: str, *, before: int | None = None
) -> Iterator[matches.Match]:
    """Those of these deliveries or messages that match, newest first. Take as many as you need."""
    query = queries.parse(typed)
    if not query:
        return
    for chunk in _candidates(rows.model, workspace, query, before or 2**62):
        ids = sorted(rows.filter(pk__in=chunk).order_by().values_list("pk", flat=True))[::-1]
        for start in range(0, len(ids), READ_AT_ONCE):
            some = rows.model.objects.filter(pk__in=ids[start : start + READ_AT_ONCE])
            yield from filter(None, (matches.match(*row, query) for row in texts.read(some)))


def is_incomplete(workspace: Workspace) -> bool:
    """Could a search miss older rows, because a worker has yet to index them?"""
    return IndexRebuild.objects.exists() or any(
        _waiting(model, workspace)[MOST_UNINDEXED:].exists() for model in index.WORDS
    )


def _candidates(
    model: type[Any], workspace: Workspace, query: queries.Query, before: int
) -> Iterator[list[int]]:
    """Ids in chunks, each older than the last."""
    # These are read first, so that a row that is indexed just now is not missed by both.
    unindexed = _unindexed(model, workspace)
    while True:
        chunk = _look_up(index.WORDS[model]._meta.db_table, workspace, query, before)
        floor = chunk[-1] if len(chunk) == CHUNK else 0
        yield [*chunk, *(pk for pk in unindexed if floor <= pk < before)]
        if not floor:
            return
        before = floor


def _unindexed(model: type[Any], workspace: Workspace) -> set[int]:
    behind = [_waiting(model, workspace)]
    if model is Delivery:  # A receipt changes until its event has ended.
        behind.append(Delivery.objects.filter(workspace=workspace, status__in=Delivery.UNFINISHED))
    # With + 0 the database sorts these few rows, and does not walk through all in order.
    newest = (rows.order_by((F("id") + 0).desc())[:MOST_UNINDEXED] for rows in behind)
    return {pk for rows in newest for pk in rows.values_list("pk", flat=True)}


def _waiting(model: type[Any], workspace: Workspace) -> QuerySet[Any]:
    # With + 0 the database reads the few waiting rows, and not all of the workspace's.
    owner = F("session__workspace" if model is Message else "workspace") + 0
    rows: QuerySet[Any] = model.objects.alias(owner=owner)
    return rows.filter(to_index=True, owner=workspace.pk)


def _look_up(table: str, workspace: Workspace, query: queries.Query, before: int) -> list[int]:
    if connection.vendor == "sqlite":
        quote, both, either = '"', " AND ", " OR "
        sql = f"SELECT rowid FROM {table}_fts WHERE {table}_fts MATCH %s AND rowid < %s"
    else:
        quote, both, either = "'", " & ", " | "
        sql = (
            f"SELECT of_id FROM {table} WHERE array_to_tsvector(string_to_array(words, ' ')) "
            "@@ %s::tsquery AND of_id < %s"
        )

    def all_of(wanted: list[str]) -> str:
        return both.join(f"{quote}{gram}{quote}" for gram in wanted)

    def could_hold(term: queries.Term) -> str:
        families = grams.families(term.grams).items()
        return both.join(f"({all_of(each)}{either}{all_of([name])})" for name, each in families)

    groups = [either.join(map(could_hold, terms)) for terms in query]
    wanted = both.join(f"({group})" for group in [*groups, all_of([grams.owner(workspace.pk)])])
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} ORDER BY 1 DESC LIMIT {CHUNK}", [wanted, before])
        return [pk for (pk,) in cursor.fetchall()]
