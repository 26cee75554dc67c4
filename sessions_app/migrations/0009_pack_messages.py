"""The column stays as it is, and so does what it holds."""

from django.db import migrations

from sessions_app.models.fields import PackedTextField


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0008_channels_notes_and_outages")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("message", "content", PackedTextField(blank=True))
            ]
        )
    ]
