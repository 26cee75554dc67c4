"""Finds the connection of each stored grant and approval, by the name in its tool or summary."""

from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Q
from django.db.models.functions import Length


def tie(apps: StateApps, schema_editor: object) -> None:
    connections = apps.get_model("sessions_app", "Connection").objects
    named = connections.filter(kind__in=["ssh", "mcp_http", "mcp_stdio"])
    # The longest name first: the tools of "cal__work" also begin like those of "cal".
    longest_first = named.order_by(Length("name").desc()).values_list("pk", "user", "kind", "name")
    for pk, user_id, kind, name in longest_first:
        if kind == "ssh":
            its = Q(tool="ssh_exec", summary__startswith=f"On {name}, ")
        else:
            summarised = Q(summary="") | Q(summary__endswith=f" on {name}")
            its = Q(summarised, tool__startswith=f"mcp__{name}__")
        for model in ("Grant", "Approval"):
            rows = apps.get_model("sessions_app", model).objects
            rows.filter(its, user_id=user_id, connection=None).update(connection_id=pk)


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0002_consent_connection")]

    operations = [migrations.RunPython(tie, migrations.RunPython.noop)]
