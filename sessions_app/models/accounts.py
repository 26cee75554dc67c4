from typing import Any, ClassVar

from django.contrib.auth.models import AbstractUser
from django.contrib.auth.models import UserManager as DjangoUserManager
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone

from agents.text import storable
from sessions_app.encryption import EncryptedTextField
from sessions_app.models.workspaces import Held, Membership, Role, Workspace, Zoned
from sessions_app.signals import accounts_changed


class UserQuerySet(models.QuerySet["User"]):
    def update(self, **changes: Any) -> int:
        if changes.keys().isdisjoint(Workspace.MIRRORED.values()):
            return super().update(**changes)
        with transaction.atomic(savepoint=False):
            people = list(self.values_list("pk", flat=True))
            count = super().update(**changes)
            _mirror(people)
        return count


def _mirror(people: list[int]) -> None:
    """Bring these people's personal workspaces in line with what is stored of them."""
    person = User.objects.filter(pk=models.OuterRef("person"))
    Workspace.objects.filter(person__in=people).update(
        **{field: person.values(source) for field, source in Workspace.MIRRORED.items()}
    )
    accounts_changed.send(User, people=people)


class UserManager(DjangoUserManager["User"]):
    def get_queryset(self) -> UserQuerySet:
        return UserQuerySet(self.model, using=self._db)

    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(folded_name=User.fold(username or ""))


class User(AbstractUser, Zoned):
    """A person."""

    role = models.CharField(
        max_length=10,
        choices=Role,
        default=Role.USER,
        help_text="An admin's sessions and events may use the admin-only profiles and their tools.",
    )
    # SQLite ignores case in ASCII letters only.
    folded_name = models.TextField(unique=True, editable=False)
    quiet_hours = models.CharField(
        max_length=20,
        blank=True,
        help_text="Such as 22:00-07:00. All below intervention waits, then comes as one message.",
    )

    objects: ClassVar[UserManager] = UserManager()

    def save(self, **options: Any) -> None:
        self.folded_name = self.fold(self.username)
        is_new = self._state.adding
        with transaction.atomic():
            super().save(**options)
            if is_new:
                slug = f"{Workspace.PERSONAL_PREFIX}{self.pk}"
                personal = Workspace.objects.create(person=self, slug=slug)
                self.memberships.create(workspace=personal, role=Membership.Role.OWNER)
            else:
                _mirror([self.pk])
                self.workspace.refresh_from_db(fields=[*Workspace.MIRRORED])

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
        return self.role == Role.ADMIN


def every_scope() -> list[str]:
    return ApiToken.Scope.values


class ApiToken(models.Model):
    class Scope(models.TextChoices):
        READ = "read"
        WRITE = "write"
        APPROVE = "approve"

    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    only_in = models.ForeignKey(
        Workspace,
        models.CASCADE,
        null=True,
        editable=False,
        related_name="+",
        help_text="The one workspace in which it works. Empty is all of its person's.",
    )
    name = models.CharField(max_length=100, blank=True)
    prefix = models.CharField(max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True, editable=False)
    scopes = models.JSONField(default=every_scope, editable=False)
    expires_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return f"{self.name or 'Token'} ({self.prefix}…)"

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class ChatAccount(models.Model):
    """A member's account at a chat service, by which a shared workspace's bots know them."""

    TELEGRAM = "telegram"

    membership = models.ForeignKey(
        Membership, models.CASCADE, related_name="chat_accounts", db_index=False
    )
    service = models.CharField(max_length=20, default=TELEGRAM)
    account_id = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["membership", "service"], name="one_account_at_a_service"
            )
        ]

    def __str__(self) -> str:
        return f"{self.service} {self.account_id}"


class DailyUsage(Held):
    """A workspace's model calls on one day. It outlives the sessions that made them."""

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="daily_usage", db_index=False
    )
    day = models.DateField()
    calls = models.PositiveBigIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(default=0)
    unattended_tokens = models.PositiveBigIntegerField(
        default=0, help_text="The share of reactions and backtests, which the budget limits."
    )
    cost = models.FloatField(default=0, help_text="US dollars, of the models with a known price.")
    unattended_cost = models.FloatField(default=0, help_text="The share that the budget limits.")
    unpriced_tokens = models.PositiveBigIntegerField(
        default=0, help_text="Of models with no known price. The cost leaves them out."
    )
    unattended_unpriced_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        verbose_name_plural = "daily usage"
        constraints = [
            models.UniqueConstraint(fields=["workspace", "day"], name="one_usage_row_a_day")
        ]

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
