from datetime import timedelta

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from sessions_app.models import Held, Workspace

MOST_TOKENS = 10**12
MOST_DOLLARS = 10**9
YEAR_IN_MINUTES = 365 * 24 * 60


class Doc(models.TextChoices):
    REACTION = "reaction"
    DISPATCHER = "dispatcher"

    @property
    def field(self) -> str:
        """The field of UserSettings that holds this document."""
        return "instructions" if self is Doc.REACTION else "dispatcher_instructions"


class WhenBusy(models.TextChoices):
    """What an event does while its conversation's session is at work."""

    NEW_SESSION = "new_session"
    QUEUE = "queue"
    RECONSIDER = "reconsider"


class UserSettings(Held):
    class PushTarget(models.TextChoices):
        APP = "app", "The app"
        APP_SYNAPSE = "app_synapse", "The app and Synapse"
        SYNAPSE = "synapse", "Synapse"

    class CompletionNotify(models.TextChoices):
        ALWAYS = "always"
        IMPORTANT = "important"
        NEVER = "never"

    workspace = models.OneToOneField(
        Workspace, models.CASCADE, primary_key=True, related_name="synapse"
    )
    reactions_enabled = models.BooleanField(default=False)
    push_target = models.CharField(max_length=12, choices=PushTarget, default=PushTarget.APP)
    completion_notify = models.CharField(
        max_length=10, choices=CompletionNotify, default=CompletionNotify.IMPORTANT
    )
    reaction_session_ttl_minutes = models.PositiveIntegerField(
        default=1440,
        validators=[MaxValueValidator(10 * YEAR_IN_MINUTES)],
        help_text="How long a conversation may be idle and still go on. 0 never continues one.",
    )
    when_busy = models.CharField(max_length=12, choices=WhenBusy, default=WhenBusy.NEW_SESSION)
    daily_token_budget = models.PositiveBigIntegerField(
        default=2_000_000,
        validators=[MaxValueValidator(MOST_TOKENS)],
        help_text="Tokens a day for reactions and backtests. Past it, events are held.",
    )
    daily_cost_budget = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(MOST_DOLLARS)],
        help_text="US dollars a day for reactions and backtests. Empty sets no limit in dollars.",
    )
    token_ceiling = models.PositiveBigIntegerField(
        null=True,
        blank=True,
        validators=[MaxValueValidator(MOST_TOKENS)],
        help_text="Set by staff: the most that this user can spend in a day.",
    )
    topped_up_to = models.PositiveBigIntegerField(default=0, editable=False)
    cost_topped_up_to = models.FloatField(default=0, editable=False)
    topped_up_on = models.DateField(null=True, editable=False)
    hub_scope = models.TextField(
        blank=True, editable=False, help_text="For new targets, once a move has taken the old one."
    )
    told_of_model_trouble = models.BooleanField(default=False, editable=False)
    loop_limit_runs = models.PositiveIntegerField(
        default=30,
        validators=[MinValueValidator(1), MaxValueValidator(100_000)],
        help_text="Runs that one conversation may start within the loop window.",
    )
    loop_window_minutes = models.PositiveIntegerField(
        default=10, validators=[MinValueValidator(1), MaxValueValidator(1440)]
    )
    instructions_version = models.PositiveBigIntegerField(default=0, editable=False)
    dispatcher_instructions_version = models.PositiveBigIntegerField(default=0, editable=False)
    instructions = models.TextField(blank=True)
    dispatcher_instructions = models.TextField(blank=True)

    class Meta:
        verbose_name = verbose_name_plural = "settings"

    def __str__(self) -> str:
        return f"Settings of {self.workspace}"

    @property
    def time_zone(self) -> str:
        return self.workspace.zone.key

    @property
    def quiet_hours(self) -> str:
        """They are a person's, so a shared workspace has none."""
        return self.workspace.person.quiet_hours if self.workspace.person else ""

    @property
    def window(self) -> timedelta:
        return timedelta(minutes=self.reaction_session_ttl_minutes)

    def text_of(self, doc: Doc) -> str:
        return str(getattr(self, doc.field))

    def version_of(self, doc: Doc) -> int:
        """The id of the document's latest version, or 0 if it was never written."""
        return int(getattr(self, f"{doc.field}_version"))


class InstructionVersion(Held):
    class EditedBy(models.TextChoices):
        USER = "user"
        NAVI = "navi"
        STAFF = "staff"

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="instruction_versions", db_index=False
    )
    doc = models.CharField(max_length=10, choices=Doc, default=Doc.REACTION)
    edited_by = models.CharField(max_length=5, choices=EditedBy)
    editor = models.CharField(max_length=150, help_text="The editor's name at the time.")
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    content = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["workspace", "doc", "-id"], name="version_by_doc")]

    def __str__(self) -> str:
        return f"Version {self.pk} of the {self.doc} instructions"
