from django.db import models

from sessions_app.models import Message
from synapse_app.models.deliveries import Delivery


class Words(models.Model):
    """The distinct n-grams of one row, which the database's full-text index is built on.

    On SQLite triggers keep that index. A migration that alters these tables must make them again.
    """

    words = models.TextField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"Words of {self.pk}"


class DeliveryWords(Words):
    of = models.OneToOneField(Delivery, models.CASCADE, primary_key=True, related_name="+")


class MessageWords(Words):
    of = models.OneToOneField(Message, models.CASCADE, primary_key=True, related_name="+")


class DeletedWords(models.Model):
    """Words have been deleted from a table, and its index still holds them. Triggers add these."""

    table_name = models.TextField()
    claimed_at = models.DateTimeField(null=True, help_text="When a worker began to purge them.")

    def __str__(self) -> str:
        return f"Deleted from {self.table_name}"


class IndexRebuild(models.Model):
    """A table's older rows were indexed in another way. A migration adds this, for a worker."""

    table_name = models.TextField(unique=True)
    up_to = models.BigIntegerField(help_text="The newest row that is still to do.")

    def __str__(self) -> str:
        return f"Rebuild of {self.table_name}"
