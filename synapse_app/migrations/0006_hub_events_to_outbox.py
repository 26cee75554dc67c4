"""Copies the hub's events into the one outbox. They keep their ids, which receipts cite."""

from typing import Any

from django.core.management.color import no_style
from django.db import migrations
from django.db.models import F, Max


def copy(apps: Any, schema_editor: Any) -> None:
    OutboxEvent = apps.get_model("synapse_app", "OutboxEvent")
    OutboxMessage = apps.get_model("sessions_app", "OutboxMessage")
    if not OutboxEvent.objects.exists():
        return
    # Nothing cites a push, so the pushes make room.
    highest = (
        rows.objects.aggregate(id=Max("id"))["id"] or 0 for rows in (OutboxEvent, OutboxMessage)
    )
    OutboxMessage.objects.update(id=F("id") + max(highest))
    last = 0
    while rows := list(OutboxEvent.objects.filter(pk__gt=last).order_by("id").values()[:500]):
        OutboxMessage.objects.bulk_create(OutboxMessage(transport="hub", **row) for row in rows)
        last = rows[-1]["id"]
    for statement in schema_editor.connection.ops.sequence_reset_sql(no_style(), [OutboxMessage]):
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0008_channels_notes_and_outages"),
        ("synapse_app", "0005_drop_threads"),
    ]

    operations = [migrations.RunPython(copy)]
