import hashlib
import json
from typing import Any

from django.db import migrations, models


def copy_scopes(apps: Any, schema_editor: Any) -> None:
    """A grant had only a digest of its scope. The approval that made it has the scope itself."""
    Approval, Grant = (apps.get_model("sessions_app", name) for name in ("Approval", "Grant"))
    for grant in Grant.objects.exclude(scope_digest=""):
        condition = json.dumps(grant.condition, sort_keys=True) if grant.condition else ""
        allowed = Approval.objects.filter(
            workspace=grant.workspace_id, tool=grant.tool, status="allowed"
        )
        for scope in allowed.values_list("scope", flat=True):
            if hashlib.sha256((scope + condition).encode()).hexdigest() == grant.scope_digest:
                Grant.objects.filter(pk=grant.pk).update(scope=scope)
                break


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0032_slack_channels")]

    operations = [
        migrations.AddField(
            model_name="grant",
            name="scope",
            field=models.TextField(blank=True, editable=False, help_text="As its approval had it."),
        ),
        migrations.RunPython(copy_scopes, migrations.RunPython.noop),
    ]
