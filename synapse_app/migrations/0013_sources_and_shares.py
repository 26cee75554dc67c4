"""Events, pins and schedules record whose words they hold."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("synapse_app", "0012_complete_backtest_rules"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="withheld",
            field=models.TextField(
                blank=True, help_text="What of the routing was not used, and why."
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="audience",
            field=models.TextField(
                blank=True, help_text="Who hears an answer. Empty until routed."
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="dispatcher_sources",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text="Whose pins and keys the dispatcher read beside it.",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="sources",
            field=models.JSONField(blank=True, default=list, help_text="Whose words it holds."),
        ),
        migrations.AddField(
            model_name="delivery",
            name="withheld",
            field=models.TextField(
                blank=True, help_text="What of the routing was not used, and why."
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="sources",
            field=models.JSONField(
                default=list, editable=False, help_text="Whose words the event holds."
            ),
        ),
        migrations.AddField(
            model_name="schedule",
            name="sources",
            field=models.JSONField(
                default=list, editable=False, help_text="Whose words its task holds."
            ),
        ),
    ]
