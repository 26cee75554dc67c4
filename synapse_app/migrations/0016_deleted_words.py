"""Has the database note each deletion from the full-text index, by whatever cascade it comes."""

from typing import Any

from django.db import migrations, models

TABLES = ("synapse_app_deliverywords", "synapse_app_messagewords")
NOTE = "INSERT INTO synapse_app_deletedwords (table_name) VALUES ('{table}');"
CREATE = {
    "sqlite": ["CREATE TRIGGER {table}_noted AFTER DELETE ON {table} BEGIN " + NOTE + " END"],
    "postgresql": [
        "CREATE FUNCTION {table}_noted() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "IF EXISTS (SELECT FROM gone) THEN " + NOTE + " END IF; RETURN NULL; END $$",
        "CREATE TRIGGER {table}_noted AFTER DELETE ON {table} REFERENCING OLD TABLE AS gone "
        "FOR EACH STATEMENT EXECUTE FUNCTION {table}_noted()",
    ],
}
DROP = {"sqlite": "DROP TRIGGER {table}_noted", "postgresql": "DROP FUNCTION {table}_noted CASCADE"}


def create(apps: Any, schema_editor: Any) -> None:
    # The last statement is for what was deleted before there was a trigger.
    for table in TABLES:
        for statement in [*CREATE[schema_editor.connection.vendor], NOTE]:
            schema_editor.execute(statement.format(table=table))


def drop(apps: Any, schema_editor: Any) -> None:
    for table in TABLES:
        schema_editor.execute(DROP[schema_editor.connection.vendor].format(table=table))


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0015_drop_trust_flags")]

    operations = [
        migrations.CreateModel(
            name="DeletedWords",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("table_name", models.TextField()),
                (
                    "claimed_at",
                    models.DateTimeField(help_text="When a worker began to purge them.", null=True),
                ),
            ],
        ),
        migrations.RunPython(create, drop),
    ]
