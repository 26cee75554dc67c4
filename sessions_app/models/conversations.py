import hashlib

from django.db import models

from sessions_app.models.workspaces import Held, Workspace


class Conversation(Held):
    """The events and sessions that share a key, such as one chat or one alert.

    Whatever changes one of its sessions locks this row first. The events that wait for their turn
    point here, and the oldest of them is the head of the line.
    """

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="conversations", db_index=False
    )
    key = models.TextField()
    # A key can be too long for an index.
    key_digest = models.CharField(max_length=64, editable=False)
    kept_for = models.TextField(
        blank=True, help_text="If set, the dispatcher may put only this sender's events here."
    )
    kept_since = models.DateTimeField(
        null=True, help_text="Older sessions hold other senders' events, and are not continued."
    )
    sources = models.JSONField(
        default=list, blank=True, help_text="Whose words the key itself may be made of."
    )
    current_session = models.ForeignKey("Session", models.SET_NULL, null=True, related_name="+")
    breaker_tripped_at = models.DateTimeField(
        null=True, help_text="Set while the loop breaker holds its events."
    )
    breaker_reset_at = models.DateTimeField(
        null=True, help_text="The loop breaker counts no run from before this time."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "key_digest"], name="one_conversation_per_key"
            )
        ]

    def __str__(self) -> str:
        return self.key

    @staticmethod
    def digest_of(key: str) -> str:
        return hashlib.sha256(key.encode()).hexdigest()
