from django.db import models
from django.utils import timezone

from sessions_app.models.accounts import User
from sessions_app.models.jobs import Job
from sessions_app.models.notifications import Notification
from sessions_app.models.workspaces import Held, Membership, Workspace


def usual_steps() -> list[dict[str, int | str]]:
    return [{"after_seconds": 600, "to": Rota.NEXT}, {"after_seconds": 600, "to": Rota.EVERYONE}]


class Rota(Held):
    """Who takes turns at being on call, and who is woken when that person does not answer."""

    NEXT = "next"
    EVERYONE = "everyone"

    workspace = models.OneToOneField(Workspace, models.CASCADE, related_name="+")
    people = models.JSONField(
        default=list, blank=True, help_text="Their ids. The first is on call until the handover."
    )
    handover = models.CharField(
        max_length=200, blank=True, default="0 9 * * 1", help_text="A cron line. Empty is never."
    )
    handover_at = models.DateTimeField(null=True, editable=False)
    steps = models.JSONField(
        default=usual_steps,
        blank=True,
        help_text="Each has `after_seconds`, and `to`: next, everyone or a person's id.",
    )

    def __str__(self) -> str:
        return f"Rota of {self.workspace}"


class Override(Held):
    """A member is on call for a while, in place of whoever has the turn."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="overrides")
    membership = models.ForeignKey(Membership, models.CASCADE, related_name="overrides")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()

    class Meta:
        verbose_name = "on-call override"

    def __str__(self) -> str:
        return f"Override for {self.username}"

    @property
    def username(self) -> str:
        return self.membership.user.username


class Escalation(Job):
    """The search for somebody to take on a notification. Its row is the timer of the next step."""

    notification = models.OneToOneField(Notification, models.CASCADE, related_name="escalation")
    step = models.PositiveSmallIntegerField(
        default=0, help_text="How many of the rota's steps it has taken."
    )
    next_step_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta(Job.Meta):
        indexes = [
            *Job.Meta.indexes,
            models.Index(
                fields=["workspace"], condition=models.Q(ended_at=None), name="escalation_open"
            ),
        ]

    def __str__(self) -> str:
        return f"Escalation of notification {self.notification_id}"


class Page(models.Model):
    """One person was called on, at one step of an escalation."""

    class PassedOver(models.TextChoices):
        UNREACHABLE = "unreachable", "has no working channel"
        LEFT = "left", "is no longer a responder"

    escalation = models.ForeignKey(Escalation, models.CASCADE, related_name="pages")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="pages")
    step = models.PositiveSmallIntegerField()
    passed_over = models.CharField(max_length=12, choices=PassedOver, blank=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["escalation", "step", "user"], name="paged_once")
        ]

    def __str__(self) -> str:
        return f"Page {self.pk}"
