"""The column stays as it is, and so does what it holds."""

from django.db import migrations

from sessions_app.models.fields import PackedTextField


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0009_record_origins")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.AlterField("delivery", "envelope_json", PackedTextField())]
        )
    ]
