from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0020_titles"),
    ]

    operations = [
        migrations.AddField(
            model_name="modeloutage",
            name="failures_by_workspace",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="modeloutage",
            name="is_for_all",
            field=models.BooleanField(
                default=False,
                help_text="The provider has asked for a wait, or refused the account.",
            ),
        ),
    ]
