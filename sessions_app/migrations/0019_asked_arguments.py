from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0018_drop_trust_flags"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="asked_arguments",
            field=models.JSONField(
                blank=True,
                help_text="The agent's own, if a member edited them in allowing it.",
                null=True,
            ),
        ),
    ]
