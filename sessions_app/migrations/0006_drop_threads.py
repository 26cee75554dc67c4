from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0005_conversations"),
        ("synapse_app", "0004_fill_conversations"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="run",
            name="run_by_thread",
        ),
        migrations.RemoveIndex(
            model_name="session",
            name="session_by_thread",
        ),
        migrations.RemoveField(
            model_name="run",
            name="memory",
        ),
        migrations.RemoveField(
            model_name="run",
            name="thread",
        ),
        migrations.RemoveField(
            model_name="session",
            name="thread",
        ),
    ]
