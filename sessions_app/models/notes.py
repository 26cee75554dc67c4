from django.db import models

from agents.text import clip
from sessions_app.models.accounts import User
from sessions_app.models.sessions import Session
from sessions_app.models.workspaces import Held, Workspace


class Note(Held):
    """A short lasting fact. Once it is accepted, every later run reads it."""

    class Origin(models.TextChoices):
        OWNER = "owner"
        OUTSIDE = "outside"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="notes")
    text = models.TextField()
    origin = models.CharField(
        max_length=10, choices=Origin, help_text="Whose words it may have been made from."
    )
    accepted = models.BooleanField()
    accepted_by = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+", db_index=False
    )
    by_agent = models.BooleanField(default=False)
    session = models.ForeignKey(Session, models.SET_NULL, null=True, related_name="+")
    replaces = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="The note that goes when this one is accepted.",
    )
    previous_text = models.TextField(blank=True, help_text="What undo brings back.")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)
    deleted_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return clip(self.text, 80)

    @property
    def version(self) -> str:
        return (self.deleted_at or self.updated_at).isoformat()
