import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0027_files"),
        ("synapse_app", "0022_index_rebuild"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="file_count",
            field=models.PositiveIntegerField(
                db_default=0, default=0, editable=False, help_text="Also those past the limit."
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="files_ready_for",
            field=models.PositiveIntegerField(
                db_default=0,
                default=0,
                editable=False,
                help_text="The last attempt that fetched files.",
            ),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("reactions_disabled", "Reactions are switched off"),
                    ("account_inactive", "The account is deactivated"),
                    ("chat_not_allowed", "The chat is not one of the bot's allowed chats"),
                    ("echo", "It is navi's own event, echoed back"),
                    ("rule", "A rule decided"),
                    ("dispatcher_skip", "The dispatcher saw nothing to do"),
                    ("dispatcher_unparseable", "The dispatcher's answer was unusable"),
                    ("dispatcher_failed", "The dispatcher's model failed"),
                    ("no_model", "No model is configured"),
                    ("budget", "The day's token budget is spent"),
                    ("loop", "Its conversation started too many runs"),
                    ("busy", "Its conversation is busy"),
                    ("session_busy", "The session that it goes on in is busy"),
                    ("order", "Earlier events go first"),
                    ("collecting", "It is being collected with others"),
                    ("phone_answer", "A button was pressed, or an account paired"),
                    ("tool_retry", "A call could not be sent, and will be tried again"),
                    ("file_retry", "A file could not be fetched or heard, and will be tried again"),
                    ("approval", "A tool call needs approval"),
                    ("model_retry", "The model failed, and will be tried again"),
                    ("model_failed", "The model failed"),
                    ("step_limit", "The run made too many model calls"),
                    ("time_limit", "The run took too long"),
                    ("profile_forbidden", "The account can no longer use the profile"),
                    ("stopped", "The run was stopped"),
                    ("session_deleted", "Its session was deleted"),
                    ("user_discarded", "Discarded while it was held"),
                    ("worker_crashed", "It kept killing its worker"),
                    ("internal_error", "An error in navi"),
                ],
                max_length=40,
            ),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("reactions_disabled", "Reactions are switched off"),
                    ("account_inactive", "The account is deactivated"),
                    ("chat_not_allowed", "The chat is not one of the bot's allowed chats"),
                    ("echo", "It is navi's own event, echoed back"),
                    ("rule", "A rule decided"),
                    ("dispatcher_skip", "The dispatcher saw nothing to do"),
                    ("dispatcher_unparseable", "The dispatcher's answer was unusable"),
                    ("dispatcher_failed", "The dispatcher's model failed"),
                    ("no_model", "No model is configured"),
                    ("budget", "The day's token budget is spent"),
                    ("loop", "Its conversation started too many runs"),
                    ("busy", "Its conversation is busy"),
                    ("session_busy", "The session that it goes on in is busy"),
                    ("order", "Earlier events go first"),
                    ("collecting", "It is being collected with others"),
                    ("phone_answer", "A button was pressed, or an account paired"),
                    ("tool_retry", "A call could not be sent, and will be tried again"),
                    ("file_retry", "A file could not be fetched or heard, and will be tried again"),
                    ("approval", "A tool call needs approval"),
                    ("model_retry", "The model failed, and will be tried again"),
                    ("model_failed", "The model failed"),
                    ("step_limit", "The run made too many model calls"),
                    ("time_limit", "The run took too long"),
                    ("profile_forbidden", "The account can no longer use the profile"),
                    ("stopped", "The run was stopped"),
                    ("session_deleted", "Its session was deleted"),
                    ("user_discarded", "Discarded while it was held"),
                    ("worker_crashed", "It kept killing its worker"),
                    ("internal_error", "An error in navi"),
                ],
                max_length=40,
            ),
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                (
                    "file_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="sessions_app.file",
                    ),
                ),
                (
                    "address",
                    models.TextField(
                        blank=True, help_text="Where it is to be fetched, until it is kept."
                    ),
                ),
                (
                    "is_voice",
                    models.BooleanField(
                        default=False, help_text="Somebody spoke it as their message."
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="synapse_app.delivery",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
            bases=("sessions_app.file",),
        ),
    ]
