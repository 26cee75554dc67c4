"""Makes a Conversation of each stored key, and moves what JSON fields held into columns."""

from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Exists, F, OuterRef, Subquery, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce
from django.utils import timezone

ENDINGS = ["finished", "failed", "skipped", "discarded"]


def make_conversations(apps: StateApps, schema_editor: object) -> None:
    conversation = apps.get_model("sessions_app", "Conversation")
    sessions = apps.get_model("sessions_app", "Session").objects.exclude(thread="")
    runs = apps.get_model("sessions_app", "Run").objects.exclude(thread="")
    deliveries = apps.get_model("synapse_app", "Delivery").objects.exclude(thread="")
    settings = apps.get_model("synapse_app", "UserSettings").objects

    keys = {
        (user, digest): metadata.get("synapse", {}).get("session_key") or ""
        for user, digest, metadata in sessions.values_list(
            "user", "thread", "session_metadata"
        ).iterator()
    }
    for user, digest, key in deliveries.values_list("user", "thread", "session_key").iterator():
        keys[user, digest] = key
    conversation.objects.bulk_create(
        (
            conversation(user_id=user, key_digest=digest, key=key)
            for (user, digest), key in keys.items()
        ),
        batch_size=500,
    )

    its = conversation.objects.filter(user=OuterRef("user"), key_digest=OuterRef("thread"))
    for rows in (sessions, runs, deliveries):
        rows.update(conversation=Subquery(its.values("pk")))
    newest = sessions.filter(conversation=OuterRef("pk")).order_by("-created_at")
    conversation.objects.update(
        current_session=Subquery(newest.values("pk")[:1]),
        breaker_reset_at=Subquery(settings.filter(user=OuterRef("user")).values("loop_reset_at")),
    )
    looping = deliveries.filter(conversation=OuterRef("pk"), status="held", reason="loop")
    conversation.objects.filter(Exists(looping)).update(breaker_tripped_at=timezone.now())


def fill_columns(apps: StateApps, schema_editor: object) -> None:
    understood = KT("session_metadata__synapse__understood")
    apps.get_model("sessions_app", "Session").objects.filter(special=True).update(
        about=Coalesce(understood, Value(""), output_field=TextField())
    )
    messages = apps.get_model("sessions_app", "Message").objects
    messages.filter(role="system", metadata__source="synapse_event").update(kind="event")
    calls = apps.get_model("sessions_app", "ToolCall").objects
    calls.filter(status="done", started_at__isnull=False, is_error=False).update(completed=True)

    runs = apps.get_model("sessions_app", "Run").objects
    for pk, memory in runs.exclude(memory={}).values_list("pk", "memory").iterator():
        earlier = runs.filter(pk__in=memory.get("continues", ())).order_by("-pk")
        runs.filter(pk=pk).update(
            versions_read=memory.get("read", {}),
            problems=memory.get("problems", []),
            continues=earlier.first(),
        )


def settle_deliveries(apps: StateApps, schema_editor: object) -> None:
    deliveries = apps.get_model("synapse_app", "Delivery").objects
    deliveries.filter(status="held").update(when_busy="queue")
    # Only the head of a line is woken from now on, so let each line find its head once.
    in_line = deliveries.filter(status="waiting", reason__in=["busy", "order"], due_at=None)
    heads = in_line.filter(conversation=OuterRef("conversation")).order_by("pk").values("pk")[:1]
    busy = apps.get_model("sessions_app", "Run").objects.filter(
        conversation=OuterRef("conversation"), status="running"
    )
    in_line.filter(~Exists(busy), pk=Subquery(heads)).update(due_at=timezone.now())
    # The next migration adds a constraint that these would break.
    deliveries.filter(status__in=ENDINGS, ended_at=None).update(ended_at=F("started_at"))
    deliveries.exclude(status__in=ENDINGS).exclude(ended_at=None).update(ended_at=None)


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0003_conversations")]

    operations = [
        migrations.RunPython(make_conversations),
        migrations.RunPython(fill_columns),
        migrations.RunPython(settle_deliveries),
    ]
