"""Reads a database through the ORM and through REST. It runs in a `shell` of either version."""

import json
from datetime import datetime
from unittest import mock

from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

APPS = ("sessions_app", "synapse_app")
# These describe the program, and not what it has stored.
NOT_DATA = ("/healthz", "/profiles")
TRIGGERS = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal",
}

client = Client(headers={"Host": "localhost"})


def before(tokens, path):
    models = [model for app in APPS for model in apps.get_app_config(app).get_models()]
    tables = {
        model._meta.label: [
            {"pk": row.pk} | {f.attname: getattr(row, f.attname) for f in model._meta.fields}
            for row in model._base_manager.order_by("pk")
        ]
        for model in models
    }
    now = timezone.now()
    with _at(now):
        answers = {token: dict(_crawl(token)) for token in tokens}
    _save(path, tables=tables, answers=answers, now=now)


def after(path_before, path):
    call_command("migrate", verbosity=0)
    released = json.loads(path_before.read_text())
    tables = {
        label: [_row_today(label, row) for row in rows]
        for label, rows in released["tables"].items()
    }
    with _at(datetime.fromisoformat(released["now"])):
        answers = {
            token: {url: _get(token, url) for url in urls}
            for token, urls in released["answers"].items()
        }
    _save(path, tables=tables, answers=answers)


def schema(path):
    """Whatever the database has, but for the order of columns and names that Django made up."""
    call_command("migrate", verbosity=0)
    metas = [model._meta for model in apps.get_models()]
    chosen = {each.name for meta in metas for each in (*meta.indexes, *meta.constraints)}
    look, found = connection.introspection, []
    with connection.cursor() as cursor:
        for table in look.table_names(cursor):
            for column in look.get_table_description(cursor, table):
                # Django's own migrations give one of its ids more bytes than its model does.
                kind = "" if table.startswith("auth_") else column.type_code
                found.append([table, column.name, kind, column.null_ok])
            for name, facts in look.get_constraints(cursor, table).items():
                found.append([table, name if name in chosen else "", sorted(facts.items())])
        cursor.execute(TRIGGERS[connection.vendor])
        found += cursor.fetchall()
        cursor.execute("SELECT app, name FROM django_migrations")
        found += cursor.fetchall()
    _save(path, parts=sorted(map(str, found)))


def _at(moment):
    """Both versions answer at one moment, because "spent today" changes at midnight."""
    return mock.patch.object(timezone, "now", lambda: moment)


def _row_today(label, released):
    from tests.upgrade import moved  # the release has no such module

    if label in moved.TABLES:
        row = moved.TABLES[label](released)
    else:
        row = apps.get_model(label)._base_manager.get(pk=released["pk"])
    columns = {"pk", *(field.attname for field in row._meta.fields)}
    values = {name: getattr(row, name) for name in released if name in columns}
    for name in released:
        if (column := f"{label}.{name}") in moved.COLUMNS:
            values[name] = moved.COLUMNS[column](row)
        elif column in moved.DROPPED:
            values[name] = released[name]
    return values


def _crawl(token):
    """Each GET of the schema, for each object that its collection lists."""
    for path, operations in _get(token, "/api/schema")["paths"].items():
        if "get" not in operations or path in NOT_DATA:
            continue
        collection, has_id, rest = path.partition("/{id}")
        urls = [path]
        if has_id:
            urls = [f"{collection}/{row['id']}{rest}" for row in _get(token, collection)["results"]]
        yield from ((url, _get(token, url)) for url in urls)


def _get(token, url):
    response = client.get(url, headers={"Authorization": f"Bearer {token}"})
    assert response.status_code == 200, (url, response.content)
    return response.json()


def _save(path, **found):
    def plain(value):
        return bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)

    path.write_text(json.dumps(found, default=plain))
