"""Search now indexes parts of words. This only notes what is outdated, and a worker does the rest."""

from typing import Any

from django.db import migrations, models


def note_outdated(apps: Any, schema_editor: Any) -> None:
    for name in ("DeliveryWords", "MessageWords"):
        words = apps.get_model("synapse_app", name)
        if newest := words.objects.aggregate(newest=models.Max("pk"))["newest"]:
            apps.get_model("synapse_app", "IndexRebuild").objects.create(
                table_name=words._meta.db_table, up_to=newest
            )


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0021_model_tries")]

    operations = [
        migrations.CreateModel(
            name="IndexRebuild",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("table_name", models.TextField(unique=True)),
                ("up_to", models.BigIntegerField(help_text="The newest row that is still to do.")),
            ],
        ),
        migrations.RunPython(note_outdated, migrations.RunPython.noop),
    ]
