"""Operations that both apps' migrations use."""

from __future__ import annotations

from django.db import migrations, models


def add_text_column(
    *, table: str, model_name: str, name: str, field: models.TextField[str, str]
) -> migrations.RunSQL:
    """Like AddField, for text that starts out empty, but on SQLite that would copy every row."""
    return migrations.RunSQL(
        f"ALTER TABLE {table} ADD COLUMN {name} text NOT NULL DEFAULT ''",
        f"ALTER TABLE {table} DROP COLUMN {name}",
        state_operations=[migrations.AddField(model_name, name, field)],
    )
