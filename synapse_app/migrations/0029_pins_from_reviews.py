from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("synapse_app", "0028_erasures"),
    ]

    operations = [
        migrations.AddField(
            model_name="pin",
            name="from_review",
            field=models.BooleanField(
                default=False,
                help_text="A review's answer made it, and a later answer may replace it.",
            ),
        ),
    ]
