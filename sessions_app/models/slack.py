from django.db import models

from sessions_app.models.jobs import Job
from sessions_app.models.workspaces import Membership


class SlackSocket(Job):
    """A Slack app's one Socket Mode connection. The worker that holds this row keeps it open.

    Slack gives each press to only one of an app's sockets, so all of its channels share this one.
    """

    app_id = models.CharField(max_length=30, unique=True)
    connected_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Socket of the Slack app {self.app_id}"


class PairingCode(models.Model):
    """The Slack account that sends it becomes this member's. It is deleted as it is used."""

    membership = models.OneToOneField(Membership, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Pairing code of {self.membership}"
