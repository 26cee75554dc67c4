import uuid

from django.db import models

from sessions_app.models import Job, Run


def new_dedup_key() -> str:
    return f"navi:{uuid.uuid4()}"


class OutboxEvent(Job):
    """An event for the hub, committed together with what it reports."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        DELIVERED = "delivered"
        FAILED = "failed"

    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="outbox_events")
    subject = models.CharField(max_length=50)
    action = models.CharField(max_length=50)
    priority = models.CharField(max_length=10)
    dedup_key = models.CharField(max_length=100, default=new_dedup_key)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    detail = models.TextField(blank=True)
    only_copy = models.BooleanField(
        default=False, help_text="A notification that goes to the app if the hub never takes it."
    )
    payload = models.JSONField()

    def __str__(self) -> str:
        return f"{self.subject}.{self.action}"
