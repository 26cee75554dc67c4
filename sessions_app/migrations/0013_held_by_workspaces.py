"""Rows pass from a person to the workspace of the same id, and record who acted on them."""

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0012_personal_workspaces")]

    operations = [
        migrations.RemoveConstraint(
            model_name="connection",
            name="one_connection",
        ),
        migrations.RemoveConstraint(
            model_name="conversation",
            name="one_conversation_per_key",
        ),
        migrations.RemoveConstraint(
            model_name="dailyusage",
            name="one_usage_row_a_day",
        ),
        migrations.RemoveConstraint(
            model_name="grant",
            name="one_grant",
        ),
        migrations.RemoveConstraint(
            model_name="notification",
            name="told_once",
        ),
        migrations.RemoveIndex(
            model_name="approval",
            name="approval_by_status",
        ),
        migrations.RemoveIndex(
            model_name="notification",
            name="notification_by_age",
        ),
        migrations.RemoveIndex(
            model_name="notification",
            name="unread",
        ),
        migrations.RemoveIndex(
            model_name="notification",
            name="notification_by_topic",
        ),
        migrations.RemoveIndex(
            model_name="outboxmessage",
            name="outboxmessage_due",
        ),
        migrations.RemoveIndex(
            model_name="probe",
            name="probe_due",
        ),
        migrations.RemoveIndex(
            model_name="run",
            name="run_due",
        ),
        migrations.RemoveIndex(
            model_name="session",
            name="session_by_kind",
        ),
        migrations.RemoveIndex(
            model_name="session",
            name="session_by_activity",
        ),
        migrations.RemoveField(
            model_name="user",
            name="watching_until",
        ),
        migrations.AddField(
            model_name="approval",
            name="decided_by",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="decided_via",
            field=models.CharField(
                blank=True,
                choices=[
                    ("app", "the app"),
                    ("api", "the API"),
                    ("telegram", "Telegram"),
                    ("ntfy", "ntfy"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="granted_by",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="author",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="note",
            name="accepted_by",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.RenameField("notification", "read", "seen"),
        migrations.AlterField(
            model_name="notification",
            name="seen",
            field=models.BooleanField(default=False, help_text="Some member has read it."),
        ),
        migrations.RenameField("approval", "user", "workspace"),
        migrations.AlterField(
            model_name="approval",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="approvals",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("connection", "user", "workspace"),
        migrations.AlterField(
            model_name="connection",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="connections",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("conversation", "user", "workspace"),
        migrations.AlterField(
            model_name="conversation",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="conversations",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("dailyusage", "user", "workspace"),
        migrations.AlterField(
            model_name="dailyusage",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="daily_usage",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("grant", "user", "workspace"),
        migrations.AlterField(
            model_name="grant",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="grants",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("note", "user", "workspace"),
        migrations.AlterField(
            model_name="note",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="notes",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("notification", "user", "workspace"),
        migrations.AlterField(
            model_name="notification",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="notifications",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("outboxmessage", "user", "workspace"),
        migrations.AlterField(
            model_name="outboxmessage",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.RenameField("probe", "user", "workspace"),
        migrations.AlterField(
            model_name="probe",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.RenameField("run", "user", "workspace"),
        migrations.AlterField(
            model_name="run",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.RenameField("session", "user", "workspace"),
        migrations.AlterField(
            model_name="session",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="sessions",
                to="sessions_app.workspace",
            ),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["workspace", "status"], name="approval_by_status"),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(fields=["workspace", "-id"], name="notification_by_age"),
        ),
        migrations.AddIndex(
            model_name="notification",
            index=models.Index(fields=["workspace", "topic"], name="notification_by_topic"),
        ),
        migrations.AddIndex(
            model_name="outboxmessage",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["workspace", "due_at", "id"],
                name="outboxmessage_due",
            ),
        ),
        migrations.AddIndex(
            model_name="probe",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["workspace", "due_at", "id"],
                name="probe_due",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["workspace", "due_at", "id"],
                name="run_due",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                fields=["workspace", "special", "-last_active"], name="session_by_kind"
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["workspace", "-last_active"], name="session_by_activity"),
        ),
        migrations.AddConstraint(
            model_name="connection",
            constraint=models.UniqueConstraint(fields=("workspace", "name"), name="one_connection"),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(
                fields=("workspace", "key_digest"), name="one_conversation_per_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="dailyusage",
            constraint=models.UniqueConstraint(
                fields=("workspace", "day"), name="one_usage_row_a_day"
            ),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.UniqueConstraint(
                fields=("workspace", "tool", "scope_digest"), name="one_grant"
            ),
        ),
        migrations.AddConstraint(
            model_name="notification",
            constraint=models.UniqueConstraint(
                condition=models.Q(("topic", ""), _negated=True),
                fields=("workspace", "topic"),
                name="told_once",
            ),
        ),
    ]
