from django.db import models

from sessions_app.models import Conversation, Job, Level, Session
from synapse_app.models.deliveries import Delivery
from synapse_app.models.targets import Target


def _by_time(name: str) -> models.Index:
    """Nearly all timers are idle, so the due ones are looked up by time and not by user."""
    return models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name=name)


class Timer(Job):
    """A row that makes an event when its time comes, and says how that event is routed."""

    class Action(models.TextChoices):
        ROUTE = "route"
        NOTIFY = "notify"

    name = models.CharField(max_length=100, blank=True)
    is_active = models.BooleanField(default=True)
    cron = models.CharField(max_length=200, blank=True, help_text="Five fields, in your time zone.")
    action = models.CharField(max_length=10, choices=Action, default=Action.ROUTE)
    task = models.CharField(
        max_length=5000, blank=True, help_text="The agent's task, or the notification's text."
    )
    profile_id = models.CharField(max_length=100, blank=True)
    session_key = models.CharField(
        max_length=500, blank=True, help_text="Its conversation. Empty starts a session each time."
    )
    level = models.CharField(max_length=12, choices=Level, default=Level.INFO)
    last_delivery = models.ForeignKey(
        Delivery, models.SET_NULL, null=True, editable=False, related_name="+"
    )

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Schedule(Timer):
    """Fires by cron, or once. A follow-up is one that the agent set, to go on in its `session`."""

    at = models.DateTimeField(null=True, blank=True, help_text="For a schedule that fires once.")
    next_at = models.DateTimeField(null=True, editable=False)
    session = models.ForeignKey(
        Session, models.SET_NULL, null=True, editable=False, related_name="follow_ups"
    )
    session_profile_id = models.CharField(
        max_length=100, blank=True, editable=False, help_text="Used once its session is deleted."
    )
    conversation = models.ForeignKey(
        Conversation, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    is_reminder = models.BooleanField(
        default=False, editable=False, help_text="Somebody asked for it, and gets the answer."
    )
    chat = models.JSONField(
        default=dict, editable=False, help_text="Where they asked. Empty is the app."
    )
    set_in = models.ForeignKey(
        Session,
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="+",
        help_text="The session in which the agent set it.",
    )
    depth = models.PositiveSmallIntegerField(
        default=0, editable=False, help_text="How many follow-ups in a row led to it."
    )
    sources = models.JSONField(
        default=list, editable=False, help_text="Whose words its task holds."
    )

    class Meta:
        indexes = [_by_time("schedule_due")]

    def get_absolute_url(self) -> str:
        return self.workspace.page_url(f"/app/upcoming/schedules/{self.pk}")

    @property
    def is_follow_up(self) -> bool:
        return self.depth > 0


class Expectation(Timer):
    """An event that should keep coming."""

    class State(models.TextChoices):
        WAITING = "waiting", "Waiting"
        OK = "ok", "On time"
        MISSED = "missed", "Missed"

    action = models.CharField(max_length=10, choices=Timer.Action, default=Timer.Action.NOTIFY)
    level = models.CharField(max_length=12, choices=Level, default=Level.WARNING)
    target = models.ForeignKey(Target, models.CASCADE, null=True, blank=True, related_name="+")
    event_type = models.CharField(max_length=200, default="*", blank=True, help_text="A glob.")
    condition = models.CharField(max_length=2000, blank=True, help_text="JMESPath, as in a rule.")
    every_seconds = models.PositiveIntegerField(null=True, blank=True)
    grace_seconds = models.PositiveIntegerField(default=0)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING, editable=False)
    deadline = models.DateTimeField(null=True, editable=False, help_text="With the grace.")
    counts_from = models.DateTimeField(
        editable=False, help_text="The last match, or else when it was last set going."
    )
    last_seen_at = models.DateTimeField(null=True, editable=False)
    last_on_time_at = models.DateTimeField(
        null=True, editable=False, help_text="The last match that was not late for a cron time."
    )
    read_until = models.DateTimeField(
        editable=False, help_text="The events that arrived before this have been looked at."
    )

    class Meta:
        indexes = [_by_time("expectation_due")]

    def get_absolute_url(self) -> str:
        return self.workspace.page_url(f"/app/upcoming/expectations/{self.pk}")


class Batch(Job):
    """Events that are collected to be handled together: a burst, a digest or an album."""

    key = models.CharField(max_length=64, help_text="Events with this key join it.")
    name = models.CharField(max_length=220)
    level = models.CharField(
        max_length=12, choices=Level, blank=True, help_text="Set if it ends in a notification."
    )
    size = models.PositiveIntegerField(default=0)
    release_at = models.DateTimeField()
    is_open = models.BooleanField(default=True)
    leader = models.ForeignKey(
        Delivery,
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="Once it is released: the event that goes ahead, and takes the others with it.",
    )

    class Meta:
        verbose_name_plural = "batches"
        indexes = [_by_time("batch_due")]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "key"], condition=models.Q(is_open=True), name="one_open_batch"
            )
        ]

    def __str__(self) -> str:
        return self.name
