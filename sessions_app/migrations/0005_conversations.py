import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0004_submissions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("key_digest", models.CharField(editable=False, max_length=64)),
                (
                    "breaker_tripped_at",
                    models.DateTimeField(
                        help_text="Set while the loop breaker holds its events.", null=True
                    ),
                ),
                (
                    "breaker_reset_at",
                    models.DateTimeField(
                        help_text="The loop breaker counts no run from before this time.", null=True
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="message",
            name="kind",
            field=models.CharField(
                blank=True, choices=[("event", "The record of an event")], max_length=20
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="continues",
            field=models.ForeignKey(
                help_text="The failed run whose transcript it goes on from.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="sessions_app.run",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="problems",
            field=models.JSONField(
                blank=True, default=list, help_text="Tools that it had to do without, and why."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="versions_read",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="The version of each document that the agent has seen.",
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="about",
            field=models.TextField(
                blank=True, help_text="What it is about, where the name does not say."
            ),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="completed",
            field=models.BooleanField(
                default=False,
                help_text="The tool ran to its end, even if what it reports is an error.",
            ),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="connection",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                help_text="The connection that it went through.",
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="sessions_app.connection",
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="current_session",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="sessions_app.session",
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="user",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="conversations",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="conversation",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="sessions_app.conversation",
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="conversation",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="sessions",
                to="sessions_app.conversation",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["conversation", "created_at"], name="run_by_conversation"),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(
                fields=("user", "key_digest"), name="one_conversation_per_key"
            ),
        ),
    ]
