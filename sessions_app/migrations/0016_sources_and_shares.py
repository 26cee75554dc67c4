"""Sources, audiences and shares."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0015_switch_off_guessable_topics"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="audience",
            field=models.TextField(blank=True, help_text="Who would hear what it discloses."),
        ),
        migrations.AddField(
            model_name="approval",
            name="discloses",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text="The sources whose words the call would pass on.",
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="disclosure",
            field=models.TextField(blank=True, help_text="The same in plain words, and to whom."),
        ),
        migrations.AddField(
            model_name="approval",
            name="is_risky",
            field=models.BooleanField(
                default=True,
                help_text="It asks about the action, and not only about the words in it.",
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="private",
            field=models.BooleanField(
                default=False,
                help_text="Nobody outside can read what it is sent, so it may hear anything.",
            ),
        ),
        migrations.RenameField("conversation", "chat", "kept_for"),
        migrations.AlterField(
            model_name="conversation",
            name="kept_for",
            field=models.TextField(
                blank=True,
                help_text="If set, the dispatcher may put only this sender's events here.",
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="kept_since",
            field=models.DateTimeField(
                help_text="Older sessions hold other senders' events, and are not continued.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="sources",
            field=models.JSONField(
                blank=True, default=list, help_text="Whose words the key itself may be made of."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="withheld",
            field=models.TextField(blank=True, help_text="What it was not handed, and why."),
        ),
        migrations.AddField(
            model_name="session",
            name="audience",
            field=models.TextField(
                default="members", editable=False, help_text="Who hears the answers to its events."
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="sources",
            field=models.JSONField(default=list, editable=False, help_text="Whose words it holds."),
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(max_length=60)),
                ("audience", models.CharField(max_length=300)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shares",
                        to="sessions_app.workspace",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "source", "audience"), name="one_share"
                    )
                ],
            },
        ),
    ]
