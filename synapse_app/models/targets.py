import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from sessions_app.encryption import EncryptedTextField
from sessions_app.models import Channel, Connection, Held, Job, User, Workspace
from sessions_app.trust.parties import NOTES, Party
from synapse_app import wire
from synapse_app.models.settings import WhenBusy

HUB_SCHEME = "synapse"


def scheme_choices() -> list[tuple[str, str]]:
    return [(scheme.name, scheme.label) for scheme in wire.SOURCES.values()]


class Target(Held):
    """Where one sender delivers a workspace's events. A deleted one stays for its history."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="targets")
    token_ref = models.CharField(max_length=200)
    scheme = models.CharField(max_length=20, choices=scheme_choices, default=HUB_SCHEME)
    options = models.JSONField(default=dict, blank=True)
    is_active = models.BooleanField(default=True)
    secret = EncryptedTextField(editable=False)
    secret_digest = models.CharField(max_length=64, editable=False)
    previous_secret = EncryptedTextField(blank=True, editable=False)
    previous_digest = models.CharField(max_length=64, blank=True, editable=False)
    previous_valid_until = models.DateTimeField(null=True, editable=False)
    connection = models.ForeignKey(
        Connection, models.SET_NULL, null=True, editable=False, related_name="targets"
    )
    is_bot = models.BooleanField(
        default=False, editable=False, help_text="Only its connection's chats start a reaction."
    )
    is_polled = models.BooleanField(
        default=False, editable=False, help_text="navi fetches its events, so it has no webhook."
    )
    pairing_digest = models.CharField(max_length=64, blank=True, editable=False)
    pairing_for = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+", db_index=False
    )
    pairing_valid_until = models.DateTimeField(null=True, editable=False)
    when_busy = models.CharField(
        max_length=12, choices=WhenBusy, blank=True, help_text="Empty follows the user's setting."
    )
    hub_scopes = models.JSONField(
        default=list,
        editable=False,
        help_text="What a hub's event ids are hashed with, after a move. Empty is its workspace.",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["secret_digest"],
                condition=models.Q(is_active=True),
                name="active_targets_share_no_secret",
            ),
            models.CheckConstraint(
                condition=models.Q(deleted_at__isnull=True) | models.Q(is_active=False),
                name="deleted_target_is_inactive",
            ),
            models.UniqueConstraint(
                fields=["workspace"], condition=models.Q(scheme="clock"), name="one_clock_per_user"
            ),
        ]

    def __str__(self) -> str:
        return self.token_ref

    def get_absolute_url(self) -> str:
        return self.workspace.page_url(f"/app/settings/targets/{self.pk}")

    @property
    def path(self) -> str:
        return f"/webhooks/{self.pk}"

    @property
    def url(self) -> str:
        """Absolute if NAVI_PUBLIC_URL is set."""
        return f"{settings.NAVI_PUBLIC_URL}{self.path}"

    @property
    def sender(self) -> wire.Scheme:
        return wire.SOURCES[self.scheme]

    @property
    def is_hub(self) -> bool:
        return self.scheme == HUB_SCHEME

    @property
    def is_clock(self) -> bool:
        return self.scheme == wire.Clock.name

    @property
    def shares_memory(self) -> bool:
        """May its chats hear the notes? Runs that answer them can then search history too."""
        wanted = (NOTES, Party.target(self.pk))
        return any((each.source, each.audience) == wanted for each in self.workspace.shares.all())

    @property
    def valid_secrets(self) -> list[str]:
        if self.previous_valid_until and self.previous_valid_until > timezone.now():
            return [self.secret, self.previous_secret]
        return [self.secret]


class RefusedRequest(models.Model):
    target = models.ForeignKey(Target, models.CASCADE, related_name="refusals")
    cause = models.CharField(max_length=20)
    detail = models.CharField(max_length=300)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.detail

    @property
    def label(self) -> str:
        return (
            "Clock out of step"
            if self.cause == "clock_skew"
            else self.cause.replace("_", " ").capitalize()
        )


class Poller(Job):
    """Fetches one source again and again: a target's events, or a channel's answers."""

    target = models.OneToOneField(Target, models.CASCADE, null=True, related_name="poller")
    channel = models.OneToOneField(Channel, models.CASCADE, null=True, related_name="poller")
    cursor = models.JSONField(default=dict, help_text="How far it has read.")
    worked_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.target or self.channel)
