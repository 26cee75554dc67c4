from functools import cached_property

from django.db import models

from sessions_app.models.accounts import User
from sessions_app.models.connections import Connection
from sessions_app.models.runs import ToolCall
from sessions_app.models.sessions import Message, Session
from sessions_app.models.workspaces import Held, Workspace
from sessions_app.trust.parties import Party

NEWER_EVENTS_SHOWN = 3


class Approval(Held):
    class Status(models.TextChoices):
        PENDING = "pending"
        ALLOWED = "allowed"
        DENIED = "denied"
        EXPIRED = "expired"
        CANCELLED = "cancelled"

    class Via(models.TextChoices):
        APP = "app", "the app"
        API = "api", "the API"
        TELEGRAM = "telegram", "Telegram"
        NTFY = "ntfy", "ntfy"
        SLACK = "slack", "Slack"

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="approvals", db_index=False
    )
    # The record of who allowed what outlives the transcript. A pending one always has both.
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="approvals")
    call = models.OneToOneField(ToolCall, models.SET_NULL, null=True, related_name="approval")
    connection = models.ForeignKey(
        Connection, models.SET_NULL, null=True, blank=True, related_name="approvals"
    )
    tool = models.TextField()
    arguments = models.JSONField()
    asked_arguments = models.JSONField(
        null=True, blank=True, help_text="The agent's own, if a member edited them in allowing it."
    )
    summary = models.TextField()
    scope = models.TextField(blank=True)
    diff = models.TextField(blank=True)
    basis = models.TextField(blank=True)
    is_risky = models.BooleanField(
        default=True, help_text="It asks about the action, and not only about the words in it."
    )
    audience = models.TextField(blank=True, help_text="Who would hear what it discloses.")
    discloses = models.JSONField(
        default=list, blank=True, help_text="The sources whose words the call would pass on."
    )
    disclosure = models.TextField(blank=True, help_text="The same in plain words, and to whom.")
    is_repeat = models.BooleanField(
        default=False, help_text="An earlier call like it was interrupted, and may have acted."
    )
    note = models.TextField(blank=True, help_text="What navi's own checks say of the call.")
    comment = models.TextField(blank=True, help_text="What the owner told the model in answering.")
    is_reconsidered = models.BooleanField(
        default=False, help_text="A newer event has come, and the model is deciding again."
    )
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    decided_at = models.DateTimeField(null=True)
    decided_by = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+", db_index=False
    )
    decided_via = models.CharField(max_length=10, choices=Via, blank=True)

    class Meta:
        indexes = [models.Index(fields=["workspace", "status"], name="approval_by_status")]

    def __str__(self) -> str:
        return f"Approval of {self.tool}"

    @property
    def subject(self) -> str:
        """What it is about, with none of the call's words."""
        return f"{self.tool} on {self.connection}" if self.connection else self.tool

    @property
    def takes_conditions(self) -> bool:
        """Only an MCP tool's grant covers calls with any arguments."""
        kinds = (Connection.Kind.MCP_HTTP, Connection.Kind.MCP_STDIO)
        return self.is_risky and self.connection is not None and self.connection.kind in kinds

    @property
    def is_draft(self) -> bool:
        """It is the answer to a mail, whose `text` a member may edit."""
        return self.connection is not None and self.connection.kind == Connection.Kind.IMAP

    @property
    def shareable(self) -> list[str]:
        """Those of the disclosed sources for which "always" makes a share."""
        return [s for s in self.discloses if Party(s).can_be_shared_with(Party(self.audience))]

    @property
    def offers_always(self) -> bool:
        return not self.is_repeat and (self.is_risky or bool(self.shareable))

    @property
    def who_answered(self) -> str:
        """A sentence for the other members. Someone who works alone needs none."""
        is_news = self.decided_by and not self.workspace.is_personal
        return f"Answered by {self.decided_by}." if is_news else ""

    @property
    def reason(self) -> str:
        """What the agent said as it made the call."""
        return self.call.message.content if self.call else ""

    @cached_property
    def event(self) -> Message | None:
        """The record of the event that the session was handling when it asked."""
        records = Message.objects.filter(session=self.session_id, kind=Message.Kind.EVENT)
        return records.filter(created_at__lte=self.created_at).last()

    @cached_property
    def events_since(self) -> list[Message]:
        """The records of the latest few events that have come to its conversation since."""
        same = models.Q(session=self.session_id)
        if self.session and self.session.conversation_id:
            same = models.Q(session__conversation=self.session.conversation_id)
        records = Message.objects.filter(same, kind=Message.Kind.EVENT)
        return list(
            records.filter(created_at__gt=self.created_at).order_by("-id")[:NEWER_EVENTS_SHOWN]
        )


class Grant(Held):
    """A standing "allow". With no scope it switches asking off for the whole tool."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="grants", db_index=False)
    connection = models.ForeignKey(
        Connection,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="grants",
        help_text="The host or server that it is for, if it is for one.",
    )
    tool = models.CharField(max_length=64)
    scope = models.TextField(blank=True, editable=False, help_text="As its approval had it.")
    scope_digest = models.CharField(max_length=64, blank=True, editable=False)
    condition = models.JSONField(
        null=True, blank=True, help_text="The arguments that are fixed, and those that are free."
    )
    summary = models.TextField(blank=True)
    granted_by = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "tool", "scope_digest"], name="one_grant")
        ]

    def __str__(self) -> str:
        return self.summary or self.tool
