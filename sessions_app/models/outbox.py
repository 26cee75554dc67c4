from functools import cached_property

from django.db import models

from sessions_app.models.accounts import User
from sessions_app.models.jobs import Job
from sessions_app.models.notifications import Channel, Notification, PushSubscription
from sessions_app.models.runs import Run
from sessions_app.models.workspaces import Membership


class OutboxMessage(Job):
    """On its way out of navi: a notification's copy, an event for the hub, or a chat's notice."""

    PUSH = "push"

    class Status(models.TextChoices):
        QUEUED = "queued"
        DELIVERED = "delivered"
        FAILED = "failed"

    transport = models.CharField(max_length=10, default=PUSH, help_text="A key of NAVI_TRANSPORTS.")
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    detail = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)

    # A copy of a notification
    notification = models.ForeignKey(Notification, models.CASCADE, null=True, related_name="copies")
    subscription = models.ForeignKey(PushSubscription, models.SET_NULL, null=True)
    channel = models.ForeignKey(
        Channel, models.SET_NULL, null=True, related_name="messages", db_index=False
    )
    remote_id = models.CharField(max_length=100, blank=True, help_text="The service's id for it.")
    is_collecting = models.BooleanField(
        default=False, help_text="It waits out quiet hours or a flood, and later ones join it."
    )
    folded_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="folded")

    # An event for the hub
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="outbox_events")
    subject = models.CharField(max_length=50, blank=True)
    action = models.CharField(max_length=50, blank=True)
    priority = models.CharField(max_length=10, blank=True)
    dedup_key = models.CharField(max_length=100, blank=True)
    only_copy = models.BooleanField(
        default=False, help_text="A notification that goes to the app if the hub never takes it."
    )
    payload = models.JSONField(default=dict)

    class Meta(Job.Meta):
        indexes = [
            *Job.Meta.indexes,
            models.Index(fields=["channel", "sent_at"], name="outbox_by_channel"),
        ]

    def __str__(self) -> str:
        return f"{self.subject}.{self.action}" if self.subject else f"{self.transport} {self.pk}"

    @property
    def recipient(self) -> User | None:
        """Whom a copy is for, unless its device or channel is gone."""
        place = self.channel or self.subscription
        return place.user if place else None

    @cached_property
    def reader(self) -> Membership | None:
        """Its recipient as a member, if they still are one."""
        return self.workspace.memberships.filter(
            user=self.recipient.pk if self.recipient else 0
        ).first()

    @property
    def place(self) -> str:
        """Where a copy goes, in words."""
        if self.transport == self.PUSH:
            return str(self.subscription or "A device that is no longer subscribed")
        return str(self.channel or "A channel that has been deleted")


class Backoff(models.Model):
    """A service that has failed or limited navi, and is left alone for a while by all workers."""

    service = models.CharField(max_length=100, primary_key=True, help_text="Its transport's key.")
    cause = models.TextField()
    is_limit = models.BooleanField(help_text="The service itself has asked navi to wait.")
    failures = models.PositiveIntegerField()
    noted_at = models.DateTimeField()
    until = models.DateTimeField()

    def __str__(self) -> str:
        return self.service
