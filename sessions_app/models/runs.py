from django.db import models

from sessions_app.models.jobs import Job
from sessions_app.models.sessions import Message, Session


class Run(Job):
    """The agent's work on a session's latest turn. It holds all that is needed to go on with it."""

    class Status(models.TextChoices):
        RUNNING = "running"
        PARKED = "parked"
        FINISHED = "finished"
        FAILED = "failed"
        STOPPED = "stopped"

    # Receipts cite a run's figures, so it outlives its session.
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="runs")
    thread = models.CharField(max_length=64, blank=True, editable=False)
    unattended = models.BooleanField(default=False, help_text="An event started it, not a person.")
    instructions = models.TextField(blank=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    reason = models.CharField(max_length=40, blank=True)
    detail = models.TextField(blank=True)
    draft = models.TextField(
        blank=True, help_text="The reply so far, for a client that comes late."
    )
    memory = models.JSONField(default=dict, blank=True, help_text="What its tools remember.")
    had_errors = models.BooleanField(default=False)
    model_calls = models.PositiveIntegerField(default=0)
    calls_made = models.PositiveIntegerField("tool calls made", default=0)
    tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(null=True, blank=True)
    seconds_worked = models.FloatField(default=0)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta(Job.Meta):
        indexes = [
            *Job.Meta.indexes,
            models.Index(fields=["user", "thread", "created_at"], name="run_by_thread"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["session"],
                condition=models.Q(ended_at__isnull=True),
                name="one_active_run_per_session",
            )
        ]

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def awaits_approval(self) -> bool:
        return self.status == self.Status.PARKED and self.reason == "approval"


class ToolCall(models.Model):
    class Status(models.TextChoices):
        PLANNED = "planned"
        AWAITING_APPROVAL = "awaiting_approval"
        STARTED = "started"
        DONE = "done"
        INTERRUPTED = "interrupted"

    run = models.ForeignKey(Run, models.CASCADE, related_name="tool_calls")
    message = models.ForeignKey(Message, models.CASCADE, related_name="tool_calls")
    call_id = models.TextField()
    name = models.TextField()
    arguments = models.TextField(blank=True)
    fingerprint = models.CharField(
        max_length=64, blank=True, help_text="Equal for calls that do the same. Set when made."
    )
    status = models.CharField(max_length=20, choices=Status, default=Status.PLANNED)
    result = models.OneToOneField(Message, models.CASCADE, null=True, related_name="answered_call")
    is_error = models.BooleanField(default=False)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name
