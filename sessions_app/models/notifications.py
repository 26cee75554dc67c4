from functools import cached_property
from typing import Any

from django.db import models

from agents.text import clip
from sessions_app.encryption import EncryptedTextField
from sessions_app.models.accounts import User
from sessions_app.models.approvals import Approval
from sessions_app.models.connections import Connection
from sessions_app.models.runs import Run
from sessions_app.models.sessions import Session
from sessions_app.models.workspaces import Held, Membership, Workspace
from sessions_app.plain_text import from_markdown


class Level(models.TextChoices):
    INFO = "info"
    WARNING = "warning"
    INTERVENTION = "intervention"

    @classmethod
    def up_to(cls, level: str) -> list[str]:
        return cls.values[: cls.values.index(level) + 1]


class Notification(Held):
    APPROVAL_NEEDED = "Approval needed:"
    PAGE = "page"
    """The question whose one answer is Acknowledge."""
    OVER = "This is over."
    """The outcome of one that told of a lasting trouble, once that has ended."""
    PREVIEW_LINES = 4
    PREVIEW_LENGTH = 240

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="notifications", db_index=False
    )
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="notifications")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="notifications")
    approval = models.ForeignKey(
        Approval, models.SET_NULL, null=True, related_name="+", help_text="What it asks about."
    )
    title = models.TextField(blank=True, help_text="Of the event that it is about, if any.")
    key_digest = models.CharField(
        max_length=64,
        blank=True,
        default="",
        editable=False,
        help_text="Of its event's conversation key, if it was sent without a session.",
    )
    message = models.TextField()
    level = models.CharField(max_length=12, choices=Level, default=Level.INFO)
    link = models.CharField(max_length=200, blank=True)
    topic = models.CharField(
        max_length=100,
        blank=True,
        help_text="The lasting trouble that it tells of, while it lasts.",
    )
    question = models.CharField(
        max_length=20,
        blank=True,
        default="",
        help_text="The kind of question that it asks, until that is answered.",
    )
    outcome = models.CharField(
        max_length=200, blank=True, default="", help_text="How its question was answered."
    )
    seen = models.BooleanField(default=False, help_text="Some member has read it.")
    acknowledged_by = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+", db_index=False
    )
    acknowledged_at = models.DateTimeField(null=True, editable=False)
    resolved_at = models.DateTimeField(
        null=True, editable=False, help_text="Its alert resolved, which ended its escalation."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "-id"], name="notification_by_age"),
            models.Index(fields=["workspace", "topic"], name="notification_by_topic"),
            models.Index(fields=["workspace", "key_digest"], name="notification_by_key"),
            models.Index(
                fields=["workspace"], condition=~models.Q(question=""), name="notification_asking"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "topic"], condition=~models.Q(topic=""), name="told_once"
            )
        ]

    def __str__(self) -> str:
        return f"Notification {self.pk}"

    @cached_property
    def text(self) -> str:
        """The message as people are shown it. An agent writes Markdown, which few places render.

        Any other message stays as it is: an approval, for one, quotes a command.
        """
        is_approval = self.approval_id or self.message.startswith(self.APPROVAL_NEEDED)
        return from_markdown(self.message) if self.run_id and not is_approval else self.message

    @property
    def subtitle(self) -> str:
        """The title, where the message does not have it already."""
        return "" if self.title in self.message else self.title

    @property
    def preview(self) -> str:
        """As much of the text as a list shows."""
        lines = self.text.split("\n")
        more = "…" if len(lines) > self.PREVIEW_LINES else ""
        return clip("\n".join(lines[: self.PREVIEW_LINES]) + more, self.PREVIEW_LENGTH)

    @property
    def is_over(self) -> bool:
        return self.outcome == self.OVER

    @property
    def awaits_acknowledgement(self) -> bool:
        return self.question == self.PAGE

    @property
    def copies_in_order(self) -> "models.QuerySet[Any]":
        return self.copies.select_related("channel", "subscription").order_by("id")

    @property
    def url(self) -> str:
        page = f"/app/sessions/{self.session_id}" if self.session_id else "/app/notifications"
        return self.workspace.page_url(self.link or page)


class UnreadMark(models.Model):
    """A member has yet to read a notification. A newcomer has no marks for what came before."""

    membership = models.ForeignKey(
        Membership, models.CASCADE, related_name="unread_marks", db_index=False
    )
    notification = models.ForeignKey(Notification, models.CASCADE, related_name="unread_marks")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["membership", "notification"], name="one_unread_mark")
        ]

    def __str__(self) -> str:
        return f"Unread notification {self.notification_id}"


class PushSubscription(models.Model):
    """One browser that takes Web Push."""

    kind = "push"

    user = models.ForeignKey(User, models.CASCADE, related_name="push_subscriptions")
    endpoint = EncryptedTextField()
    endpoint_digest = models.CharField(max_length=64, unique=True)
    p256dh = models.CharField(max_length=200)
    auth = EncryptedTextField()
    label = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.label or f"Device {self.pk}"

    @property
    def button_salt(self) -> str:
        return self.endpoint_digest


class Channel(models.Model):
    """A place outside navi that gets a copy of each notification.

    It is a person's, and hears from all of their workspaces. Only a Slack channel is a workspace's.
    """

    class Kind(models.TextChoices):
        NTFY = "ntfy", "ntfy"
        TELEGRAM = "telegram", "Telegram"
        EMAIL = "email", "Mail"
        APPRISE = "apprise", "Apprise"
        SLACK = "slack", "Slack"

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="channels")
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, related_name="channels")
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=100)
    min_level = models.CharField("lowest level", max_length=12, choices=Level, default=Level.INFO)
    config = EncryptedTextField(help_text="The transport's settings and credentials, as JSON.")
    connection = models.ForeignKey(
        Connection, models.CASCADE, null=True, related_name="channels", help_text="Its bot."
    )
    is_confirmed = models.BooleanField(
        default=True, help_text="A mail address gets nothing until its code has been entered."
    )
    takes_answers = models.BooleanField(default=False, help_text="Its ntfy buttons are on.")
    button_salt = models.CharField(
        max_length=32, blank=True, help_text="A new one ends all buttons that were sent so far."
    )
    slack_app = models.CharField(max_length=30, blank=True, default="", editable=False)
    slack_team = models.CharField(max_length=30, blank=True, default="", editable=False)
    problem = models.TextField(blank=True, help_text="Why its last message was not delivered.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(user=None) ^ models.Q(workspace=None),
                name="channel_has_a_holder",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/app/settings/channels/{self.pk}"

    @property
    def home(self) -> Workspace:
        """The workspace that is told of its troubles, and whose role it acts under."""
        home = self.user.workspace if self.user else self.workspace
        assert home
        return home
