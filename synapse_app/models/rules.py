from django.core.validators import MaxValueValidator
from django.db import models

from sessions_app import cron_lines
from sessions_app.models import Held, Level, Workspace
from synapse_app.models.settings import WhenBusy
from synapse_app.models.targets import Target

LONGEST_WAIT = 24 * 60 * 60


class Rule(Held):
    """Decides on an event before the dispatcher is asked. The first match wins."""

    class Action(models.TextChoices):
        IGNORE = "ignore"
        NOTIFY = "notify"
        ROUTE = "route"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="rules")
    position = models.PositiveIntegerField(default=0)
    name = models.CharField(max_length=100, blank=True)
    is_active = models.BooleanField(default=True)
    target = models.ForeignKey(Target, models.CASCADE, null=True, blank=True, related_name="+")
    event_type = models.CharField(max_length=200, default="*", blank=True, help_text="A glob.")
    condition = models.CharField(
        max_length=2000, blank=True, help_text="JMESPath over the envelope. Empty always holds."
    )
    action = models.CharField(max_length=10, choices=Action)
    profile_id = models.CharField(max_length=100, blank=True)
    session_key = models.CharField(
        max_length=500, blank=True, help_text="A template, such as tg:{payload.chat.id}."
    )
    task = models.CharField(
        max_length=5000, blank=True, help_text="A template: the agent's task, or the notification."
    )
    level = models.CharField(max_length=12, choices=Level, default=Level.INFO)
    when_busy = models.CharField(
        max_length=12, choices=WhenBusy, blank=True, help_text="Empty follows the user's setting."
    )
    wait_seconds = models.PositiveIntegerField(
        default=0,
        validators=[MaxValueValidator(LONGEST_WAIT)],
        help_text="Collect its events until none has come for this long.",
    )
    max_wait_seconds = models.PositiveIntegerField(
        default=0,
        validators=[MaxValueValidator(10 * LONGEST_WAIT)],
        help_text="But no longer than this. 0 is ten times the wait.",
    )
    collect_cron = models.CharField(
        max_length=200, blank=True, help_text="Collect its events until this cron time instead."
    )

    class Meta:
        ordering = ["position", "id"]

    def __str__(self) -> str:
        return self.name or f"{self.action} {self.event_type or '*'}"

    @property
    def digest_times(self) -> str:
        """Its cron line in words, such as "at 08:00 every day"."""
        words = cron_lines.in_words(self.collect_cron)
        return words[:1].lower() + words[1:]
