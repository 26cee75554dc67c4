"""Each database's own full-text index, over words that navi has split and folded."""

from typing import Any

from django.db import migrations

TABLES = ("synapse_app_deliverywords", "synapse_app_messagewords")
ADD = "INSERT INTO {table}_fts (rowid, words) VALUES (new.of_id, new.words);"
REMOVE = (
    "INSERT INTO {table}_fts ({table}_fts, rowid, words) VALUES ('delete', old.of_id, old.words);"
)
STATEMENTS = {
    "sqlite": [
        "CREATE VIRTUAL TABLE {table}_fts USING fts5"
        "(words, content={table}, content_rowid=of_id, tokenize=ascii, detail=none, columnsize=0)",
        "CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN " + ADD + " END",
        "CREATE TRIGGER {table}_removed AFTER DELETE ON {table} BEGIN " + REMOVE + " END",
        "CREATE TRIGGER {table}_changed AFTER UPDATE ON {table} BEGIN " + REMOVE + ADD + " END",
    ],
    "postgresql": [
        "CREATE INDEX {table}_gin ON {table} USING gin (array_to_tsvector(string_to_array(words, ' ')))"
    ],
}


def create(apps: Any, schema_editor: Any) -> None:
    for table in TABLES:
        for statement in STATEMENTS[schema_editor.connection.vendor]:
            schema_editor.execute(statement.format(table=table))


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0007_clock_pollers_and_search")]

    operations = [migrations.RunPython(create)]
