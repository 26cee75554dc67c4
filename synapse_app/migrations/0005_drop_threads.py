from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0004_fill_conversations")]

    operations = [
        migrations.RemoveField(
            model_name="delivery",
            name="thread",
        ),
        migrations.RemoveField(
            model_name="usersettings",
            name="loop_reset_at",
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("ended_at__isnull", False),
                        ("status__in", ["finished", "failed", "skipped", "discarded"]),
                    ),
                    models.Q(
                        models.Q(
                            ("status__in", ["finished", "failed", "skipped", "discarded"]),
                            _negated=True,
                        ),
                        ("ended_at__isnull", True),
                    ),
                    _connector="OR",
                ),
                name="delivery_ended_at_matches_status",
            ),
        ),
    ]
