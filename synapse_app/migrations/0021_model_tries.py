from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("synapse_app", "0020_fill_reminders"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="model_tries",
            field=models.JSONField(
                editable=False,
                help_text="The latest calls that failed, and one that is slow.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="model_tries",
            field=models.JSONField(
                editable=False,
                help_text="The latest calls that failed, and one that is slow.",
                null=True,
            ),
        ),
    ]
