import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from sessions_app.encryption import EncryptedTextField
from sessions_app.models import Connection, User
from synapse_app import wire

HUB_SCHEME = "synapse"


def scheme_choices() -> list[tuple[str, str]]:
    return [(scheme.name, scheme.label) for scheme in wire.SCHEMES.values()]


class Target(models.Model):
    """Where one sender delivers a user's events. A deleted one stays, for its history's sake."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="targets")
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
        ]

    def __str__(self) -> str:
        return self.token_ref

    @property
    def path(self) -> str:
        return f"/webhooks/{self.pk}"

    @property
    def url(self) -> str:
        """Absolute if NAVI_PUBLIC_URL is set."""
        return f"{settings.NAVI_PUBLIC_URL}{self.path}"

    @property
    def sender(self) -> wire.Scheme:
        return wire.SCHEMES[self.scheme]

    @property
    def is_hub(self) -> bool:
        return self.scheme == HUB_SCHEME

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
