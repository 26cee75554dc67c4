from django.db import migrations, models

from sessions_app.migration_operations import add_text_column


class Migration(migrations.Migration):
    """Stored events get their titles from a chore, so that no start waits for them."""

    dependencies = [("synapse_app", "0016_deleted_words")]

    operations = [
        add_text_column(
            table="synapse_app_delivery",
            model_name="delivery",
            name="title",
            field=models.TextField(blank=True, help_text="What it is, in one line."),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("title", "")), fields=["id"], name="delivery_untitled"
            ),
        ),
    ]
