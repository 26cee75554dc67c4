import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="connection",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="approvals",
                to="sessions_app.connection",
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="connection",
            field=models.ForeignKey(
                blank=True,
                help_text="The host or server that it is for, if it is for one.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="grants",
                to="sessions_app.connection",
            ),
        ),
    ]
