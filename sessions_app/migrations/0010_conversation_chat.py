from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0009_pack_messages")]

    operations = [
        migrations.AddField(
            "conversation",
            "chat",
            models.TextField(
                blank=True, help_text="The one chat that the dispatcher may put here."
            ),
        )
    ]
