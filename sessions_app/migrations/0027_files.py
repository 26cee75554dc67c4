import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0026_notifications_that_ask"),
    ]

    operations = [
        migrations.CreateModel(
            name="LooseFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.CharField(max_length=100)),
                ("due_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="session",
            name="has_files",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.CreateModel(
            name="File",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("media_type", models.CharField(help_text="As its content shows.", max_length=100)),
                (
                    "charset",
                    models.CharField(
                        blank=True, help_text="As its sender named it.", max_length=40
                    ),
                ),
                ("size", models.PositiveBigIntegerField(help_text="In bytes.")),
                (
                    "path",
                    models.CharField(
                        blank=True,
                        db_index=True,
                        help_text="Empty if its bytes are not kept.",
                        max_length=100,
                    ),
                ),
                ("sources", models.JSONField(default=list, help_text="Whose words it holds.")),
                (
                    "transcript",
                    models.TextField(blank=True, help_text="What a speech model heard in it."),
                ),
                (
                    "problem",
                    models.TextField(
                        blank=True, help_text="Why it could not be kept, read or heard."
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "offered_in",
                    models.ManyToManyField(
                        help_text="The sessions whose agent may read it.",
                        related_name="files",
                        to="sessions_app.session",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        help_text="The session that it is deleted with. An event's file has none.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="own_files",
                        to="sessions_app.session",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="sessions_app.workspace",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
