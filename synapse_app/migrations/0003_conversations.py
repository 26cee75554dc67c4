import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0005_conversations"),
        ("synapse_app", "0002_teaching_pins"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="conversation",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="deliveries",
                to="sessions_app.conversation",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="needs_model",
            field=models.BooleanField(
                default=False,
                editable=False,
                help_text="No rule ends it, so it waits for a model slot.",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="when_busy",
            field=models.CharField(
                blank=True,
                choices=[("new_session", "New Session"), ("queue", "Queue")],
                help_text="Empty follows the user's setting.",
                max_length=12,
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
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("conversation__isnull", False)),
                fields=["conversation", "ended_at", "id"],
                name="delivery_in_line",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False), ("needs_model", False)),
                fields=["user", "due_at", "id"],
                name="delivery_unscreened",
            ),
        ),
    ]
