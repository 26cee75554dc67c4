from django.db import models

from agents.text import clip
from sessions_app.encryption import EncryptedTextField
from sessions_app.models.accounts import User
from sessions_app.models.jobs import Job
from sessions_app.models.runs import Run
from sessions_app.models.sessions import Session


class Level(models.TextChoices):
    INFO = "info"
    WARNING = "warning"
    INTERVENTION = "intervention"


class Notification(models.Model):
    PREVIEW_LINES = 4
    PREVIEW_LENGTH = 240

    user = models.ForeignKey(User, models.CASCADE, related_name="notifications", db_index=False)
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="notifications")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="notifications")
    message = models.TextField()
    level = models.CharField(max_length=12, choices=Level, default=Level.INFO)
    link = models.CharField(max_length=200, blank=True)
    topic = models.CharField(
        max_length=100,
        blank=True,
        help_text="The lasting trouble that it tells of, while it lasts.",
    )
    read = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(fields=["user", "-id"], name="notification_by_age"),
            models.Index(fields=["user"], condition=models.Q(read=False), name="unread"),
            models.Index(fields=["user", "topic"], name="notification_by_topic"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["user", "topic"], condition=~models.Q(topic=""), name="told_once"
            )
        ]

    def __str__(self) -> str:
        return f"Notification {self.pk}"

    @property
    def preview(self) -> str:
        """As much of the message as a list shows."""
        lines = self.message.split("\n")
        more = "…" if len(lines) > self.PREVIEW_LINES else ""
        return clip("\n".join(lines[: self.PREVIEW_LINES]) + more, self.PREVIEW_LENGTH)

    @property
    def url(self) -> str:
        if self.link:
            return self.link
        return f"/app/sessions/{self.session_id}" if self.session_id else "/app/notifications"


class PushSubscription(models.Model):
    """One browser that takes Web Push."""

    user = models.ForeignKey(User, models.CASCADE, related_name="push_subscriptions")
    endpoint = EncryptedTextField()
    endpoint_digest = models.CharField(max_length=64, unique=True)
    p256dh = models.CharField(max_length=200)
    auth = EncryptedTextField()
    label = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.label or f"Device {self.pk}"


class PushMessage(Job):
    """One notification on its way to one device."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        DELIVERED = "delivered"
        FAILED = "failed"

    notification = models.ForeignKey(Notification, models.CASCADE, related_name="pushes")
    subscription = models.ForeignKey(PushSubscription, models.SET_NULL, null=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    detail = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Push {self.pk}"
