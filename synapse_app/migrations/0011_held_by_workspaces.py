"""Rows pass from a person to the workspace of the same id, and record who acted on them."""

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0013_held_by_workspaces"),
        ("synapse_app", "0010_pack_envelopes"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="batch",
            name="one_open_batch",
        ),
        migrations.RemoveConstraint(
            model_name="target",
            name="one_clock_per_user",
        ),
        migrations.RemoveIndex(
            model_name="backtest",
            name="backtest_due",
        ),
        migrations.RemoveIndex(
            model_name="delivery",
            name="delivery_due",
        ),
        migrations.RemoveIndex(
            model_name="delivery",
            name="delivery_by_age",
        ),
        migrations.RemoveIndex(
            model_name="delivery",
            name="delivery_by_status",
        ),
        migrations.RemoveIndex(
            model_name="delivery",
            name="delivery_by_event_id",
        ),
        migrations.RemoveIndex(
            model_name="delivery",
            name="delivery_by_reason",
        ),
        migrations.RemoveIndex(
            model_name="delivery",
            name="delivery_by_day",
        ),
        migrations.RemoveIndex(
            model_name="delivery",
            name="delivery_unscreened",
        ),
        migrations.RemoveIndex(
            model_name="instructionversion",
            name="version_by_doc",
        ),
        migrations.RemoveIndex(
            model_name="poller",
            name="poller_due",
        ),
        migrations.AddField(
            model_name="attempt",
            name="replayed_by",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.RenameField("backtest", "user", "workspace"),
        migrations.AlterField(
            model_name="backtest",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.RenameField("batch", "user", "workspace"),
        migrations.AlterField(
            model_name="batch",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="replayed_by",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.RenameField("delivery", "user", "workspace"),
        migrations.AlterField(
            model_name="delivery",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.RenameField("expectation", "user", "workspace"),
        migrations.AlterField(
            model_name="expectation",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.RenameField("instructionversion", "user", "workspace"),
        migrations.AlterField(
            model_name="instructionversion",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="instruction_versions",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("pin", "user", "workspace"),
        migrations.AlterField(
            model_name="pin",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="pins",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("poller", "user", "workspace"),
        migrations.AlterField(
            model_name="poller",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.RenameField("rule", "user", "workspace"),
        migrations.AlterField(
            model_name="rule",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="rules",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("schedule", "user", "workspace"),
        migrations.AlterField(
            model_name="schedule",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, to="sessions_app.workspace"
            ),
        ),
        migrations.AddField(
            model_name="target",
            name="pairing_for",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.RenameField("target", "user", "workspace"),
        migrations.AlterField(
            model_name="target",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="targets",
                to="sessions_app.workspace",
            ),
        ),
        migrations.RenameField("usersettings", "user", "workspace"),
        migrations.AlterField(
            model_name="usersettings",
            name="workspace",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="synapse",
                serialize=False,
                to="sessions_app.workspace",
            ),
        ),
        migrations.AddIndex(
            model_name="backtest",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["workspace", "due_at", "id"],
                name="backtest_due",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["workspace", "due_at", "id"],
                name="delivery_due",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["workspace", "-id"], name="delivery_by_age"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["workspace", "status", "id"], name="delivery_by_status"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                fields=["workspace", "event_id_digest"], name="delivery_by_event_id"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                fields=["workspace", "status", "reason", "id"], name="delivery_by_reason"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                fields=["workspace", "created_at", "status"], name="delivery_by_day"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False), ("needs_model", False)),
                fields=["workspace", "due_at", "id"],
                name="delivery_unscreened",
            ),
        ),
        migrations.AddIndex(
            model_name="instructionversion",
            index=models.Index(fields=["workspace", "doc", "-id"], name="version_by_doc"),
        ),
        migrations.AddIndex(
            model_name="poller",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["workspace", "due_at", "id"],
                name="poller_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="batch",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_open", True)),
                fields=("workspace", "key"),
                name="one_open_batch",
            ),
        ),
        migrations.AddConstraint(
            model_name="target",
            constraint=models.UniqueConstraint(
                condition=models.Q(("scheme", "clock")),
                fields=("workspace",),
                name="one_clock_per_user",
            ),
        ),
    ]
