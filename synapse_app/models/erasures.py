from django.db import models

from sessions_app.models import Job


class Erasure(Job):
    """An erasure that has begun. It holds ids and no words, and is deleted once it is complete."""

    plan = models.JSONField(help_text="The rows that go, or lose their words.")
    is_wiped = models.BooleanField(
        default=False, help_text="No row has the words now, but the disk and the index may."
    )

    def __str__(self) -> str:
        return f"Erasure {self.pk}"
