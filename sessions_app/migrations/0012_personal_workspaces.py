"""Each person's workspace gets their id, which dedupe keys and the search index embed."""

from typing import Any

from django.db import migrations

# Workspaces count on from where people did. A deleted person's dedupe keys are still stored, and
# a new workspace with that id would take its events for duplicates.
COUNT_ON = {
    "sqlite": [
        "DELETE FROM sqlite_sequence WHERE name = 'sessions_app_workspace'",
        "INSERT INTO sqlite_sequence (name, seq) "
        # Earlier migrations remade the table of people, which forgot the ids above the highest.
        "SELECT 'sessions_app_workspace', seq + 1000 FROM sqlite_sequence "
        "WHERE name = 'sessions_app_user' AND seq > 0",
    ],
    "postgresql": [
        "SELECT setval(pg_get_serial_sequence('sessions_app_workspace', 'id'), GREATEST("
        "pg_sequence_last_value(pg_get_serial_sequence('sessions_app_user', 'id')), "
        "(SELECT max(id) FROM sessions_app_user)))"
    ],
}


def fill(apps: Any, schema_editor: Any) -> None:
    User, Workspace, Membership, Notification, UnreadMark = (
        apps.get_model("sessions_app", name)
        for name in ("User", "Workspace", "Membership", "Notification", "UnreadMark")
    )
    for user in User.objects.order_by("pk"):
        workspace = Workspace.objects.create(
            pk=user.pk,
            person=user,
            slug=f"personal-{user.pk}",
            name=user.username,
            role=user.role,
            time_zone=user.time_zone,
            is_active=user.is_active,
            created_at=user.date_joined,
        )
        owner = Membership.objects.create(
            workspace=workspace, user=user, role="owner", created_at=user.date_joined
        )
        unread = Notification.objects.filter(user=user, read=False).values_list("pk", flat=True)
        UnreadMark.objects.bulk_create(
            (UnreadMark(membership=owner, notification_id=pk) for pk in unread), batch_size=1000
        )
    for statement in COUNT_ON[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0011_workspaces"), ("synapse_app", "0010_pack_envelopes")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
