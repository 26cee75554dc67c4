from enum import StrEnum

from django.db import models

from sessions_app.models.connections import Connection
from sessions_app.models.conversations import Conversation
from sessions_app.models.jobs import Job
from sessions_app.models.sessions import Message, Session
from sessions_app.models.tries import AsksModel


class Run(Job, AsksModel):
    """The agent's work on a session's latest turn. It holds all that is needed to go on with it."""

    class Status(models.TextChoices):
        RUNNING = "running"
        PARKED = "parked"
        FINISHED = "finished"
        FAILED = "failed"
        STOPPED = "stopped"

    class Reason(StrEnum):
        """Why a run waits or ended early. A guard that parks or aborts one may give others."""

        APPROVAL = "approval"
        MODEL_RETRY = "model_retry"
        TOOL_RETRY = "tool_retry"
        SIGN_IN = "sign_in"
        MODEL_FAILED = "model_failed"
        NO_MODEL = "no_model"
        ACCOUNT_INACTIVE = "account_inactive"
        PROFILE_FORBIDDEN = "profile_forbidden"
        STOPPED = "stopped"
        SESSION_DELETED = "session_deleted"

    # Receipts cite a run's figures, so it outlives its session.
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="runs")
    conversation = models.ForeignKey(
        Conversation, models.SET_NULL, null=True, related_name="runs", db_index=False
    )
    continues = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="The failed run whose transcript it goes on from.",
    )
    unattended = models.BooleanField(default=False, help_text="An event started it, not a person.")
    title = models.TextField(blank=True, help_text="Of the event that it handles.")
    owes_answer = models.BooleanField(
        default=False, help_text="If it ends in plain text, navi sends that to whoever asked."
    )
    instructions = models.TextField(blank=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    reason = models.CharField(max_length=40, blank=True)
    detail = models.TextField(blank=True)
    draft = models.TextField(
        blank=True, help_text="The reply so far, for a client that comes late."
    )
    versions_read = models.JSONField(
        default=dict, blank=True, help_text="The version of each document that the agent has seen."
    )
    problems = models.JSONField(
        default=list, blank=True, help_text="Tools that it had to do without, and why."
    )
    withheld = models.TextField(blank=True, help_text="What it was not handed, and why.")
    had_errors = models.BooleanField(default=False)
    model_calls = models.PositiveIntegerField(default=0)
    failed_calls = models.PositiveIntegerField(
        default=0, help_text="Model calls that failed or were stopped, besides those that answered."
    )
    last_error = models.TextField(blank=True, help_text="Why the latest of those gave no answer.")
    tokens_estimated = models.BooleanField(
        default=False, help_text="The provider did not report all of the tokens."
    )
    calls_made = models.PositiveIntegerField("tool calls made", default=0)
    tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(null=True, blank=True)
    unpriced_tokens = models.PositiveBigIntegerField(
        default=0, help_text="Of models with no known price. The cost leaves them out."
    )
    seconds_worked = models.FloatField(default=0)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta(Job.Meta):
        indexes = [
            *Job.Meta.indexes,
            models.Index(fields=["conversation", "created_at"], name="run_by_conversation"),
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
        return self.status == self.Status.PARKED and self.reason == self.Reason.APPROVAL

    @property
    def awaits_a_person(self) -> bool:
        reasons = (self.Reason.APPROVAL, self.Reason.SIGN_IN)
        return self.status == self.Status.PARKED and self.reason in reasons

    def earlier_runs(self) -> list["Run"]:
        """The failed runs that it goes on from, latest first."""
        return [self.continues, *self.continues.earlier_runs()] if self.continues else []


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
    # Unconstrained, since the connection can be deleted while the call is under way.
    connection = models.ForeignKey(
        Connection,
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
        help_text="The connection that it went through.",
    )
    status = models.CharField(max_length=20, choices=Status, default=Status.PLANNED)
    completed = models.BooleanField(
        default=False, help_text="The tool ran to its end, even if what it reports is an error."
    )
    result = models.OneToOneField(Message, models.CASCADE, null=True, related_name="answered_call")
    is_error = models.BooleanField(default=False)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(
                fields=["started_at"],
                condition=models.Q(connection__isnull=False),
                name="tool_call_by_start",
            )
        ]

    def __str__(self) -> str:
        return self.name


class LongResult(models.Model):
    """The whole of a result of which the transcript has only the two ends."""

    call = models.OneToOneField(ToolCall, models.CASCADE, primary_key=True, related_name="whole")
    session = models.ForeignKey(Session, models.CASCADE, related_name="long_results")
    text = models.TextField()

    def __str__(self) -> str:
        return f"Result {self.pk}"
