from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0022_approvals_outlive_sessions"),
    ]

    operations = [
        migrations.AddField(
            model_name="modeloutage",
            name="access_digest",
            field=models.CharField(
                blank=True, help_text="Of the address and the key that failed.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="model_tries",
            field=models.JSONField(
                editable=False,
                help_text="The latest calls that failed, and one that is slow.",
                null=True,
            ),
        ),
    ]
