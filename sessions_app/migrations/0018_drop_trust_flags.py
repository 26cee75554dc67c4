from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0017_fill_sources")]

    operations = [
        migrations.RemoveField("session", "has_read_outside_text"),
        migrations.RemoveField("session", "holds_memory"),
    ]
