from datetime import date, datetime
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.contrib.auth.models import UserManager as DjangoUserManager
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from agents.text import storable
from sessions_app.encryption import EncryptedTextField


class UserManager(DjangoUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(folded_name=User.fold(username or ""))


class User(AbstractUser):
    class Role(models.TextChoices):
        ADMIN = "admin"
        USER = "user"

    role = models.CharField(
        max_length=10,
        choices=Role,
        default=Role.USER,
        help_text="An admin's sessions and events may use the admin-only profiles and their tools.",
    )
    # SQLite ignores case in ASCII letters only.
    folded_name = models.TextField(unique=True, editable=False)
    watching_until = models.DateTimeField(null=True, editable=False)
    time_zone = models.CharField(
        max_length=64, blank=True, help_text="Such as Europe/Berlin. Empty is the server's."
    )
    quiet_hours = models.CharField(
        max_length=20,
        blank=True,
        help_text="Such as 22:00-07:00. All below intervention waits, then comes as one message.",
    )

    objects: ClassVar[UserManager] = UserManager()

    def save(self, **options: Any) -> None:
        self.folded_name = self.fold(self.username)
        super().save(**options)

    def clean(self) -> None:
        super().clean()
        if not self.username:  # a form has refused the name, and says why
            return
        if User.objects.filter(folded_name=self.fold(self.username)).exclude(pk=self.pk).exists():
            raise ValidationError("An account with that name exists.")

    @classmethod
    def fold(cls, name: str) -> str:
        """One spelling for a name, whatever its case."""
        return cls.normalize_username(storable(name)).strip().upper().casefold()

    @property
    def is_admin(self) -> bool:
        return self.role == self.Role.ADMIN

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or settings.TIME_ZONE)

    def local(self, moment: datetime | None = None) -> datetime:
        return (moment or timezone.now()).astimezone(self.zone)

    @property
    def today(self) -> date:
        return self.local().date()

    @property
    def is_watching(self) -> bool:
        """Does the account have a WebSocket open?"""
        return self.watching_until is not None and self.watching_until > timezone.now()


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100, blank=True)
    prefix = models.CharField(max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return f"{self.name or 'Token'} ({self.prefix}…)"


class DailyUsage(models.Model):
    """An account's model calls on one day. It outlives the sessions that made them."""

    user = models.ForeignKey(User, models.CASCADE, related_name="daily_usage", db_index=False)
    day = models.DateField()
    calls = models.PositiveBigIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(default=0)
    unattended_tokens = models.PositiveBigIntegerField(
        default=0, help_text="The share of reactions and backtests, which the budget limits."
    )
    cost = models.FloatField(default=0, help_text="US dollars, of the models with a known price.")

    class Meta:
        verbose_name_plural = "daily usage"
        constraints = [models.UniqueConstraint(fields=["user", "day"], name="one_usage_row_a_day")]

    def __str__(self) -> str:
        return f"{self.tokens} tokens on {self.day}"


class SharedKey(models.Model):
    name = models.CharField(max_length=50, primary_key=True)
    value = EncryptedTextField()

    def __str__(self) -> str:
        return self.name


class Submission(models.Model):
    """A form that was sent, remembered so that a repeat of it does not act again."""

    user = models.ForeignKey(User, models.CASCADE, related_name="submissions")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    is_answered = models.BooleanField(default=False)
    location = models.TextField(blank=True, help_text="Where the answer redirected to, if it did.")

    def __str__(self) -> str:
        return f"Submission {self.pk}"
