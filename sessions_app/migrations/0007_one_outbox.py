from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0006_drop_threads")]

    operations = [
        migrations.RemoveIndex("pushmessage", "pushmessage_due"),
        migrations.RenameModel("PushMessage", "OutboxMessage"),
    ]
