from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0014_fill_sources")]

    operations = [
        migrations.RemoveField("delivery", "from_owner"),
        migrations.RemoveField("delivery", "others_listen"),
        migrations.RemoveField("schedule", "from_owner"),
        migrations.RemoveField("target", "shares_memory"),
    ]
