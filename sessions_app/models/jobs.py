from django.db import models
from django.utils import timezone

from sessions_app.models.workspaces import Held, Workspace


class Job(Held):
    """A row that is its own queue entry.

    It wants a worker once `due_at` has passed. A claim names a `holder`, raises the `epoch` and
    moves `due_at` to the end of the lease, so the row of a dead worker simply falls due again.
    """

    workspace = models.ForeignKey(Workspace, models.CASCADE)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    due_at = models.DateTimeField(null=True, editable=False)
    holder = models.CharField(max_length=100, blank=True, editable=False)
    epoch = models.PositiveIntegerField(default=0, editable=False)
    crashes = models.PositiveSmallIntegerField(
        default=0, editable=False, help_text="Leases that ran out since it last made progress."
    )
    strikes = models.PositiveSmallIntegerField(
        default=0, editable=False, help_text="Of those, the tries that had a worker to themselves."
    )
    retries = models.PositiveIntegerField(default=0, editable=False)
    retrying_since = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True
        indexes = [
            models.Index(
                fields=["workspace", "due_at", "id"],
                condition=models.Q(due_at__isnull=False),
                name="%(class)s_due",
            )
        ]


class Probe(Job):
    """A test of the models. A worker makes it, because web processes do not load litellm."""

    results = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"Probe {self.pk}"


class WorkerProcess(models.Model):
    name = models.CharField(max_length=100, primary_key=True)
    concurrency = models.PositiveIntegerField()
    seen_at = models.DateTimeField()

    class Meta:
        verbose_name = "worker"

    def __str__(self) -> str:
        return self.name


class Uptime(models.Model):
    """A stretch of time in which some worker ran. Between two of them, navi was down."""

    since = models.DateTimeField()
    until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"Up since {self.since}"


class ModelOutage(models.Model):
    """A model whose last call failed in a way that any other would. All workers share the row."""

    model = models.CharField(max_length=300, primary_key=True)
    access_digest = models.CharField(
        max_length=64, blank=True, help_text="Of the address and the key that failed."
    )
    cause = models.CharField(max_length=200)
    failures = models.PositiveIntegerField(default=0)
    failures_by_workspace = models.JSONField(default=dict)
    is_for_all = models.BooleanField(
        default=False, help_text="The provider has asked for a wait, or refused the account."
    )
    since = models.DateTimeField()
    last_failed_at = models.DateTimeField()
    retry_at = models.DateTimeField(
        null=True, help_text="Once this is set, only one call at a time is let through, from then."
    )

    def __str__(self) -> str:
        return self.model

    @property
    def is_paused(self) -> bool:
        return self.retry_at is not None and self.retry_at > timezone.now()
