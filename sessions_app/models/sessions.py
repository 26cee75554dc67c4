import uuid

from django.db import models
from django.utils import timezone

from sessions_app.models.accounts import User
from sessions_app.models.conversations import Conversation
from sessions_app.models.fields import PackedTextField
from sessions_app.models.workspaces import Held, Workspace
from sessions_app.trust.parties import MEMBERS


class Session(Held):
    NAME_LENGTH = 200

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="sessions", db_index=False
    )
    name = models.CharField(max_length=NAME_LENGTH, blank=True)
    title = models.TextField(blank=True, editable=False, help_text="Of the event that began it.")
    profile_id = models.CharField(max_length=100)
    special = models.BooleanField(
        "service session", default=False, help_text="It holds events, whose text is untrusted."
    )
    sources = models.JSONField(default=list, editable=False, help_text="Whose words it holds.")
    audience = models.TextField(
        default=str(MEMBERS), editable=False, help_text="Who hears the answers to its events."
    )
    has_long_results = models.BooleanField(default=False, editable=False)
    has_files = models.BooleanField(default=False, db_default=False, editable=False)
    summary = models.TextField(blank=True, help_text="What the model gets for the older turns.")
    summarised_until = models.BigIntegerField(
        default=0, editable=False, help_text="The id of the last message that the summary covers."
    )
    session_metadata = models.JSONField(default=dict, blank=True)
    about = models.TextField(blank=True, help_text="What it is about, where the name does not say.")
    conversation = models.ForeignKey(
        Conversation, models.SET_NULL, null=True, editable=False, related_name="sessions"
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    last_active = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "special", "-last_active"], name="session_by_kind"),
            models.Index(fields=["workspace", "-last_active"], name="session_by_activity"),
        ]

    def __str__(self) -> str:
        return self.name or "New chat"

    @property
    def subtitle(self) -> str:
        """The title, where it says more than the name does."""
        return "" if self.title in self.name else self.title

    def get_absolute_url(self) -> str:
        return self.workspace.page_url(f"/app/sessions/{self.pk}")


class Message(models.Model):
    """One turn. A system message is a record for people; no model is sent it."""

    class Role(models.TextChoices):
        SYSTEM = "system"
        USER = "user"
        ASSISTANT = "assistant"
        TOOL = "tool"

    class Kind(models.TextChoices):
        EVENT = "event", "The record of an event"

    session = models.ForeignKey(Session, models.CASCADE, related_name="messages", db_index=False)
    role = models.CharField(max_length=10, choices=Role)
    kind = models.CharField(max_length=20, choices=Kind, blank=True)
    author = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+", db_index=False
    )
    content = PackedTextField(blank=True)
    is_display = models.BooleanField(default=True)
    metadata = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    to_index = models.BooleanField(default=False, editable=False, help_text="Search lacks it yet.")

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["session", "id"], name="message_in_order"),
            models.Index(fields=["id"], condition=models.Q(to_index=True), name="message_to_index"),
        ]

    def __str__(self) -> str:
        return f"{self.role} message {self.pk}"
