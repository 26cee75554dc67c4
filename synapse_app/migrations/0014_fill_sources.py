"""Other events need nothing here: their schemes say whose they are when they are next read."""

from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery

UNKNOWN = ["unknown"]


def fill(apps: Any, schema_editor: Any) -> None:
    schedules = apps.get_model("synapse_app", "Schedule").objects
    schedules.filter(from_owner=False).update(sources=UNKNOWN)
    schedules.filter(from_owner=True, set_in=None).update(sources=["members"])
    schedules.filter(from_owner=True).exclude(set_in=None).update(sources=["members", "notes"])

    deliveries = apps.get_model("synapse_app", "Delivery").objects
    deliveries.filter(target__scheme="clock", from_owner=True).update(sources=["members", "notes"])
    taught = apps.get_model("synapse_app", "Pin").objects.filter(teaches=True).values("workspace")
    dispatched = deliveries.filter(rule="", routed_at__isnull=False, workspace__in=taught)
    dispatched.update(dispatcher_sources=UNKNOWN)


def share_memory(apps: Any, schema_editor: Any) -> None:
    shares = apps.get_model("sessions_app", "Share").objects
    sharing = apps.get_model("synapse_app", "Target").objects.filter(
        shares_memory=True, deleted_at=None
    )
    for pk, workspace_id in sharing.values_list("pk", "workspace"):
        shares.create(workspace_id=workspace_id, source="notes", audience=f"target:{pk}")


def keep_conversations(apps: Any, schema_editor: Any) -> None:
    """For the chat or the rule that last had each."""
    conversations = apps.get_model("sessions_app", "Conversation").objects
    deliveries = apps.get_model("synapse_app", "Delivery").objects
    latest = deliveries.filter(conversation=OuterRef("pk"), wanted_session=None).order_by("-id")
    chosen = conversations.filter(kept_for="").annotate(last=Subquery(latest.values("pk")[:1]))
    rows = deliveries.filter(pk__in=chosen.values("last")).values_list(
        "conversation", "conversation__key", "rule", "natural_key", "target", "target__scheme"
    )
    for pk, key, rule, natural_key, target_id, scheme in list(rows):
        own = " ".join(natural_key.split()).lower()
        if own and scheme in ("telegram", "slack"):
            conversations.filter(pk=pk).update(kept_for=own)
        elif rule:
            keeper = f"{target_id}:{own}" if own == key else "rules"
            conversations.filter(pk=pk).update(kept_for=keeper)


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0017_fill_sources"),
        ("synapse_app", "0013_sources_and_shares"),
    ]

    operations = [
        migrations.RunPython(fill),
        migrations.RunPython(share_memory),
        migrations.RunPython(keep_conversations),
    ]
