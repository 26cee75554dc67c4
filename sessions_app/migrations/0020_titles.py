from django.db import migrations, models

from sessions_app.migration_operations import add_text_column


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0019_asked_arguments")]

    operations = [
        add_text_column(
            table="sessions_app_notification",
            model_name="notification",
            name="title",
            field=models.TextField(blank=True, help_text="Of the event that it is about, if any."),
        ),
        add_text_column(
            table="sessions_app_run",
            model_name="run",
            name="title",
            field=models.TextField(blank=True, help_text="Of the event that it handles."),
        ),
        add_text_column(
            table="sessions_app_session",
            model_name="session",
            name="title",
            field=models.TextField(
                blank=True, editable=False, help_text="Of the event that began it."
            ),
        ),
    ]
