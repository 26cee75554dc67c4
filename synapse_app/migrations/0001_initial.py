import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import sessions_app.encryption
import synapse_app.models.outbox
import synapse_app.models.targets


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("sessions_app", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="DedupeKey",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="UserSettings",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="synapse",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("reactions_enabled", models.BooleanField(default=False)),
                (
                    "push_target",
                    models.CharField(
                        choices=[
                            ("app", "The app"),
                            ("app_synapse", "The app and Synapse"),
                            ("synapse", "Synapse"),
                        ],
                        default="app",
                        max_length=12,
                    ),
                ),
                (
                    "completion_notify",
                    models.CharField(
                        choices=[
                            ("always", "Always"),
                            ("important", "Important"),
                            ("never", "Never"),
                        ],
                        default="important",
                        max_length=10,
                    ),
                ),
                (
                    "reaction_session_ttl_minutes",
                    models.PositiveIntegerField(
                        default=1440,
                        help_text="How long a conversation may be idle and still go on. 0 never continues one.",
                        validators=[django.core.validators.MaxValueValidator(5256000)],
                    ),
                ),
                (
                    "when_busy",
                    models.CharField(
                        choices=[("new_session", "New Session"), ("queue", "Queue")],
                        default="new_session",
                        max_length=12,
                    ),
                ),
                (
                    "daily_token_budget",
                    models.PositiveBigIntegerField(
                        default=2000000,
                        help_text="Tokens a day for reactions and backtests. Past it, events are held.",
                        validators=[django.core.validators.MaxValueValidator(1000000000000)],
                    ),
                ),
                (
                    "token_ceiling",
                    models.PositiveBigIntegerField(
                        blank=True,
                        help_text="Set by staff: the most that this user can spend in a day.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000000)],
                    ),
                ),
                ("topped_up_to", models.PositiveBigIntegerField(default=0, editable=False)),
                ("topped_up_on", models.DateField(editable=False, null=True)),
                (
                    "loop_limit_runs",
                    models.PositiveIntegerField(
                        default=30,
                        help_text="Runs that one conversation may start within the loop window.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                    ),
                ),
                (
                    "loop_window_minutes",
                    models.PositiveIntegerField(
                        default=10,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                    ),
                ),
                ("loop_reset_at", models.DateTimeField(editable=False, null=True)),
                ("instructions_version", models.PositiveBigIntegerField(default=0, editable=False)),
                (
                    "dispatcher_instructions_version",
                    models.PositiveBigIntegerField(default=0, editable=False),
                ),
                ("instructions", models.TextField(blank=True)),
                ("dispatcher_instructions", models.TextField(blank=True)),
            ],
            options={
                "verbose_name": "settings",
                "verbose_name_plural": "settings",
            },
        ),
        migrations.CreateModel(
            name="Backtest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("due_at", models.DateTimeField(editable=False, null=True)),
                ("holder", models.CharField(blank=True, editable=False, max_length=100)),
                ("epoch", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "crashes",
                    models.PositiveSmallIntegerField(
                        default=0,
                        editable=False,
                        help_text="Leases that ran out since it last made progress.",
                    ),
                ),
                (
                    "strikes",
                    models.PositiveSmallIntegerField(
                        default=0,
                        editable=False,
                        help_text="Of those, the tries that had a worker to themselves.",
                    ),
                ),
                ("retries", models.PositiveIntegerField(default=0, editable=False)),
                ("retrying_since", models.DateTimeField(editable=False, null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("estimating", "Estimating"),
                            ("estimated", "Estimated"),
                            ("running", "Running"),
                            ("held", "Held"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="estimating",
                        max_length=10,
                    ),
                ),
                (
                    "detail",
                    models.TextField(blank=True, help_text="Why it waits, or why it failed."),
                ),
                (
                    "confirmed",
                    models.BooleanField(default=False, help_text="It may call the model."),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "saved_at",
                    models.DateTimeField(help_text="When its draft was saved.", null=True),
                ),
                ("limit", models.PositiveIntegerField()),
                (
                    "reason",
                    models.TextField(
                        blank=True, help_text="For the history, if the draft is saved."
                    ),
                ),
                (
                    "total",
                    models.PositiveIntegerField(default=0, help_text="Recent events and pins."),
                ),
                ("done", models.PositiveIntegerField(default=0)),
                ("estimated_calls", models.PositiveIntegerField(default=0)),
                ("estimated_tokens", models.PositiveBigIntegerField(default=0)),
                (
                    "estimated_cost",
                    models.FloatField(default=0, help_text="Null with no known price.", null=True),
                ),
                ("calls", models.PositiveIntegerField(default=0)),
                ("tokens", models.PositiveBigIntegerField(default=0)),
                (
                    "cost",
                    models.FloatField(default=0, help_text="Null with no known price.", null=True),
                ),
                (
                    "based_on",
                    models.JSONField(
                        default=dict, help_text="The versions that the draft was made on."
                    ),
                ),
                (
                    "draft",
                    models.JSONField(
                        help_text="Any of instructions, dispatcher_instructions and rules."
                    ),
                ),
                (
                    "baseline",
                    models.JSONField(help_text="All three as they were saved, and their versions."),
                ),
                (
                    "approval",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="sessions_app.approval",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="InstructionVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "doc",
                    models.CharField(
                        choices=[("reaction", "Reaction"), ("dispatcher", "Dispatcher")],
                        default="reaction",
                        max_length=10,
                    ),
                ),
                (
                    "edited_by",
                    models.CharField(
                        choices=[("user", "User"), ("navi", "Navi"), ("staff", "Staff")],
                        max_length=5,
                    ),
                ),
                (
                    "editor",
                    models.CharField(help_text="The editor's name at the time.", max_length=150),
                ),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("content", models.TextField(blank=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="instruction_versions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="OutboxEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("due_at", models.DateTimeField(editable=False, null=True)),
                ("holder", models.CharField(blank=True, editable=False, max_length=100)),
                ("epoch", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "crashes",
                    models.PositiveSmallIntegerField(
                        default=0,
                        editable=False,
                        help_text="Leases that ran out since it last made progress.",
                    ),
                ),
                (
                    "strikes",
                    models.PositiveSmallIntegerField(
                        default=0,
                        editable=False,
                        help_text="Of those, the tries that had a worker to themselves.",
                    ),
                ),
                ("retries", models.PositiveIntegerField(default=0, editable=False)),
                ("retrying_since", models.DateTimeField(editable=False, null=True)),
                ("subject", models.CharField(max_length=50)),
                ("action", models.CharField(max_length=50)),
                ("priority", models.CharField(max_length=10)),
                (
                    "dedup_key",
                    models.CharField(
                        default=synapse_app.models.outbox.new_dedup_key, max_length=100
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                (
                    "only_copy",
                    models.BooleanField(
                        default=False,
                        help_text="A notification that goes to the app if the hub never takes it.",
                    ),
                ),
                ("payload", models.JSONField()),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="outbox_events",
                        to="sessions_app.run",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("due_at", models.DateTimeField(editable=False, null=True)),
                ("holder", models.CharField(blank=True, editable=False, max_length=100)),
                ("epoch", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "crashes",
                    models.PositiveSmallIntegerField(
                        default=0,
                        editable=False,
                        help_text="Leases that ran out since it last made progress.",
                    ),
                ),
                (
                    "strikes",
                    models.PositiveSmallIntegerField(
                        default=0,
                        editable=False,
                        help_text="Of those, the tries that had a worker to themselves.",
                    ),
                ),
                ("retries", models.PositiveIntegerField(default=0, editable=False)),
                ("retrying_since", models.DateTimeField(editable=False, null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("accepted", "Accepted"),
                            ("waiting", "Waiting"),
                            ("held", "Held"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                            ("skipped", "Skipped"),
                            ("discarded", "Discarded"),
                        ],
                        default="accepted",
                        max_length=10,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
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
                ("detail", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("routed_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "rule",
                    models.CharField(
                        blank=True, help_text="The rule that decided, if any.", max_length=220
                    ),
                ),
                ("understood", models.TextField(blank=True)),
                ("task", models.TextField(blank=True)),
                ("requested_profile_id", models.CharField(blank=True, max_length=100)),
                ("profile_id", models.CharField(blank=True, max_length=100)),
                ("session_key", models.TextField(blank=True)),
                (
                    "continued",
                    models.BooleanField(default=False, help_text="It joined an existing session."),
                ),
                ("instructions_version", models.PositiveBigIntegerField(default=0)),
                ("dispatcher_instructions_version", models.PositiveBigIntegerField(default=0)),
                (
                    "dispatcher_usage",
                    models.JSONField(help_text="Model, tokens, cost and seconds.", null=True),
                ),
                ("event_id", models.TextField()),
                ("event_id_digest", models.CharField(editable=False, max_length=64)),
                ("event_type", models.TextField()),
                (
                    "natural_key",
                    models.TextField(blank=True, help_text="The sender's own conversation key."),
                ),
                ("thread", models.CharField(blank=True, editable=False, max_length=64)),
                ("attempt", models.PositiveIntegerField(default=1)),
                (
                    "waived",
                    models.BooleanField(
                        default=False, help_text="Let past the loop breaker by its owner."
                    ),
                ),
                (
                    "notification",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="sessions_app.notification",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="%(class)s_set",
                        to="sessions_app.run",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="%(class)s_set",
                        to="sessions_app.session",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "outbox_event",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="synapse_app.outboxevent",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("accepted", "Accepted"),
                            ("waiting", "Waiting"),
                            ("held", "Held"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                            ("skipped", "Skipped"),
                            ("discarded", "Discarded"),
                        ],
                        default="accepted",
                        max_length=10,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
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
                ("detail", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("routed_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "rule",
                    models.CharField(
                        blank=True, help_text="The rule that decided, if any.", max_length=220
                    ),
                ),
                ("understood", models.TextField(blank=True)),
                ("task", models.TextField(blank=True)),
                ("requested_profile_id", models.CharField(blank=True, max_length=100)),
                ("profile_id", models.CharField(blank=True, max_length=100)),
                ("session_key", models.TextField(blank=True)),
                (
                    "continued",
                    models.BooleanField(default=False, help_text="It joined an existing session."),
                ),
                ("instructions_version", models.PositiveBigIntegerField(default=0)),
                ("dispatcher_instructions_version", models.PositiveBigIntegerField(default=0)),
                (
                    "dispatcher_usage",
                    models.JSONField(help_text="Model, tokens, cost and seconds.", null=True),
                ),
                ("number", models.PositiveIntegerField()),
                (
                    "notification",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="sessions_app.notification",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="%(class)s_set",
                        to="sessions_app.run",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="%(class)s_set",
                        to="sessions_app.session",
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="earlier_attempts",
                        to="synapse_app.delivery",
                    ),
                ),
                (
                    "outbox_event",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="synapse_app.outboxevent",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "action",
                    models.CharField(
                        choices=[("react", "React"), ("notify", "Notify"), ("skip", "Skip")],
                        max_length=10,
                    ),
                ),
                (
                    "profile_id",
                    models.CharField(blank=True, help_text="Empty accepts any.", max_length=100),
                ),
                (
                    "session_key",
                    models.TextField(
                        blank=True,
                        help_text="Names its conversation. Pins of one name must share one, and others must not.",
                    ),
                ),
                (
                    "stands_alone",
                    models.BooleanField(
                        default=False, help_text="It must share a conversation with no other event."
                    ),
                ),
                ("event_id", models.TextField()),
                ("event_type", models.TextField()),
                ("received_at", models.DateTimeField()),
                ("natural_key", models.TextField(blank=True)),
                ("envelope_json", models.TextField()),
                (
                    "delivery",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="pin",
                        to="synapse_app.delivery",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pins",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="BacktestCase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.TextField()),
                ("event_type", models.TextField()),
                (
                    "is_recent",
                    models.BooleanField(help_text="One of the recent events, and not only a pin."),
                ),
                (
                    "is_planned",
                    models.BooleanField(
                        default=False, help_text="All that is free has been decided."
                    ),
                ),
                (
                    "expected",
                    models.JSONField(
                        help_text="What its pin said when the backtest began.", null=True
                    ),
                ),
                ("before", models.JSONField(null=True)),
                ("after", models.JSONField(null=True)),
                (
                    "backtest",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cases",
                        to="synapse_app.backtest",
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="synapse_app.delivery",
                    ),
                ),
                (
                    "pin",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="synapse_app.pin",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField(default=0)),
                ("name", models.CharField(blank=True, max_length=100)),
                ("is_active", models.BooleanField(default=True)),
                (
                    "event_type",
                    models.CharField(blank=True, default="*", help_text="A glob.", max_length=200),
                ),
                (
                    "condition",
                    models.CharField(
                        blank=True,
                        help_text="JMESPath over the envelope. Empty always holds.",
                        max_length=2000,
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[("ignore", "Ignore"), ("notify", "Notify"), ("route", "Route")],
                        max_length=10,
                    ),
                ),
                ("profile_id", models.CharField(blank=True, max_length=100)),
                (
                    "session_key",
                    models.CharField(
                        blank=True,
                        help_text="A template, such as tg:{payload.chat.id}.",
                        max_length=500,
                    ),
                ),
                (
                    "task",
                    models.CharField(
                        blank=True,
                        help_text="A template: the agent's task, or the notification.",
                        max_length=5000,
                    ),
                ),
                (
                    "level",
                    models.CharField(
                        choices=[
                            ("info", "Info"),
                            ("warning", "Warning"),
                            ("intervention", "Intervention"),
                        ],
                        default="info",
                        max_length=12,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rules",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["position", "id"],
            },
        ),
        migrations.CreateModel(
            name="Target",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("token_ref", models.CharField(max_length=200)),
                (
                    "scheme",
                    models.CharField(
                        choices=synapse_app.models.targets.scheme_choices,
                        default="synapse",
                        max_length=20,
                    ),
                ),
                ("options", models.JSONField(blank=True, default=dict)),
                ("is_active", models.BooleanField(default=True)),
                ("secret", sessions_app.encryption.EncryptedTextField(editable=False)),
                ("secret_digest", models.CharField(editable=False, max_length=64)),
                (
                    "previous_secret",
                    sessions_app.encryption.EncryptedTextField(blank=True, editable=False),
                ),
                ("previous_digest", models.CharField(blank=True, editable=False, max_length=64)),
                ("previous_valid_until", models.DateTimeField(editable=False, null=True)),
                (
                    "is_bot",
                    models.BooleanField(
                        default=False,
                        editable=False,
                        help_text="Only its connection's chats start a reaction.",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("deleted_at", models.DateTimeField(editable=False, null=True)),
                (
                    "connection",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="targets",
                        to="sessions_app.connection",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="targets",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RefusedRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cause", models.CharField(max_length=20)),
                ("detail", models.CharField(max_length=300)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "target",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refusals",
                        to="synapse_app.target",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.AddField(
            model_name="delivery",
            name="target",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="deliveries",
                to="synapse_app.target",
            ),
        ),
        migrations.AddIndex(
            model_name="backtest",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["user", "due_at", "id"],
                name="backtest_due",
            ),
        ),
        migrations.AddIndex(
            model_name="instructionversion",
            index=models.Index(fields=["user", "doc", "-id"], name="version_by_doc"),
        ),
        migrations.AddIndex(
            model_name="outboxevent",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["user", "due_at", "id"],
                name="outboxevent_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="target",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_active", True)),
                fields=("secret_digest",),
                name="active_targets_share_no_secret",
            ),
        ),
        migrations.AddConstraint(
            model_name="target",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("deleted_at__isnull", True), ("is_active", False), _connector="OR"
                ),
                name="deleted_target_is_inactive",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["user", "due_at", "id"],
                name="delivery_due",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["user", "-id"], name="delivery_by_age"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["user", "status", "id"], name="delivery_by_status"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["user", "event_id_digest"], name="delivery_by_event_id"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["target", "-id"], name="delivery_by_target"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("ended_at__isnull", False)),
                fields=["ended_at"],
                name="delivery_by_end",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                fields=["user", "status", "reason", "id"], name="delivery_by_reason"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["user", "created_at", "status"], name="delivery_by_day"),
        ),
        # Last, because SQLite has to read through a large value to reach a column behind it.
        migrations.AddField(model_name="delivery", name="envelope_json", field=models.TextField()),
        migrations.AddField(model_name="delivery", name="body", field=models.BinaryField()),
    ]
