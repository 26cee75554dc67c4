from django.db import models

from sessions_app.models import Held, Notification, User, Workspace
from synapse_app.models.deliveries import Delivery


class Doubt(models.TextChoices):
    """Why a skip of the dispatcher's may be wrong."""

    CONTESTED = "contested", "It is like an event that was pinned as wanted"
    UNPINNED = "unpinned", "No pin says yet whether events of this type are wanted"


class Review(Held):
    """The question whether an event was wanted, and its answer."""

    class Status(models.TextChoices):
        PENDING = "pending"
        DONE = "done"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="reviews", db_index=False)
    delivery = models.OneToOneField(Delivery, models.CASCADE, related_name="review")
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    doubt = models.CharField(
        max_length=10, choices=Doubt, blank=True, help_text="Empty if somebody answered unasked."
    )
    notification = models.ForeignKey(Notification, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    wanted = models.BooleanField(null=True)
    answered_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    answered_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["workspace", "status", "doubt", "created_at"], name="review_by_status"
            )
        ]

    def __str__(self) -> str:
        return f"Review of delivery {self.delivery_id}"

    @property
    def is_pending(self) -> bool:
        return self.status == self.Status.PENDING
