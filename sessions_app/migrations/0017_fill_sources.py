"""A session that has read anything but its owner's words counts as the most private."""

import re
from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef


def fill(apps: Any, schema_editor: Any) -> None:
    sessions = apps.get_model("sessions_app", "Session").objects
    answered = apps.get_model("sessions_app", "ToolCall").objects.filter(
        run__session=OuterRef("pk"), connection__isnull=False
    )
    owners = sessions.filter(~Exists(answered.exclude(name="reply")), has_read_outside_text=False)
    sessions.update(sources=["unknown"])
    owners.filter(holds_memory=False).update(sources=["members"])
    owners.filter(holds_memory=True).update(sources=["members", "notes"])

    apps.get_model("sessions_app", "Conversation").objects.update(sources=["unknown"])
    apps.get_model("sessions_app", "Connection").objects.filter(kind="ssh").update(private=True)


def share_what_was_granted(apps: Any, schema_editor: Any) -> None:
    """A grant for tgclient let a run that had read the notes write to one chat."""
    shares = apps.get_model("sessions_app", "Share").objects
    grants = apps.get_model("sessions_app", "Grant").objects.filter(tool="tgclient")
    for workspace_id, summary in grants.values_list("workspace", "summary"):
        if chat := re.search(r"write to chat (-?[0-9]+) as", summary):
            audience = f"chat:tg:{chat[1]}"
            shares.get_or_create(workspace_id=workspace_id, source="notes", audience=audience)
    grants.delete()
    waiting = apps.get_model("sessions_app", "Approval").objects.filter(
        tool="tgclient", status="pending", is_repeat=False
    )
    for approval in waiting:
        approval.is_risky, approval.discloses = False, ["notes"]
        approval.audience = (
            f"connection:{approval.connection_id}/chat:tg:{approval.scope.split()[1]}"
        )
        approval.save(update_fields=["is_risky", "discloses", "audience"])


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0016_sources_and_shares")]

    operations = [migrations.RunPython(fill), migrations.RunPython(share_what_was_granted)]
