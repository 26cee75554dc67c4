from django.db import models

from sessions_app.models import File
from synapse_app.models.deliveries import Delivery


class Attachment(File):
    """A file that came with an event, and is deleted with it."""

    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="files")
    address = models.TextField(blank=True, help_text="Where it is to be fetched, until it is kept.")
    is_voice = models.BooleanField(default=False, help_text="Somebody spoke it as their message.")

    class Meta:
        ordering = ["pk"]
