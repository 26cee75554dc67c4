from typing import Any

from django.db import models
from django.utils import timezone

from sessions_app.models.workspaces import Held, Workspace


class AuditEntry(Held):
    """One thing that somebody did. It holds names and no keys, so it outlives what it names."""

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="audit_entries", db_index=False
    )
    actor = models.CharField(
        max_length=150, blank=True, help_text="Their username at the time. Empty is no person."
    )
    action = models.CharField(max_length=60, help_text="Such as approval.allowed.")
    subject = models.CharField(max_length=300, blank=True, help_text="What it was done to.")
    details = models.JSONField(
        default=dict, blank=True, help_text="Ids, counts and the names of the changed fields."
    )
    via = models.CharField(max_length=20, help_text="The way in, such as app, api or telegram.")
    credential = models.CharField(
        max_length=150, blank=True, help_text="The API token's name, or a command's system account."
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name_plural = "audit trail"
        indexes = [models.Index(fields=["workspace", "-id"], name="audit_entry_by_age")]

    def __str__(self) -> str:
        return f"{self.action} {self.subject}".strip()

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise TypeError("An entry of the audit trail cannot be changed.")
        super().save(**options)
