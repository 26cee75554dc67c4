from django.db import models

from sessions_app.models.accounts import User
from sessions_app.models.workspaces import Held, Workspace


class Share(Held):
    """Lets an audience hear a source. Both are named as in `trust.parties`."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="shares", db_index=False)
    source = models.CharField(max_length=60)
    audience = models.CharField(max_length=300)
    created_by = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "source", "audience"], name="one_share")
        ]

    def __str__(self) -> str:
        return f"{self.source} to {self.audience}"
