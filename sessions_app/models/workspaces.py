from datetime import date, datetime
from typing import Any, ClassVar, Self, TypeVar
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import models
from django.utils import timezone

M = TypeVar("M", bound=models.Model)


class Role(models.TextChoices):
    """Which profiles and kinds of connection may be used."""

    ADMIN = "admin"
    USER = "user"


class Zoned(models.Model):
    time_zone = models.CharField(
        max_length=64, blank=True, help_text="Such as Europe/Berlin. Empty is the server's."
    )

    class Meta:
        abstract = True

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or settings.TIME_ZONE)

    def local(self, moment: datetime | None = None) -> datetime:
        return (moment or timezone.now()).astimezone(self.zone)

    @property
    def today(self) -> date:
        return self.local().date()


class Workspace(Zoned):
    """Whose events these are: one person's, or a team's."""

    PERSONAL_PREFIX = "personal-"
    MIRRORED: ClassVar = {
        "name": "username",
        "role": "role",
        "time_zone": "time_zone",
        "is_active": "is_active",
    }
    """What a personal workspace takes from its person, whenever either of them is written."""

    slug = models.SlugField(max_length=40, unique=True)
    name = models.CharField(max_length=150)
    person = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        editable=False,
        related_name="workspace",
        help_text="Whose personal workspace it is. A shared one has nobody here.",
    )
    role = models.CharField(
        max_length=10,
        choices=Role,
        default=Role.USER,
        help_text="With the admin role, its sessions and events may use the admin-only profiles.",
    )
    is_active = models.BooleanField("active", default=True)
    watching_until = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        if self.person:
            for field, source in self.MIRRORED.items():
                setattr(self, field, getattr(self.person, source))
        super().save(**options)

    def page_url(self, path: str) -> str:
        """Where a page, such as /app/activity, lies in this workspace. Any other path is kept."""
        is_moved = path.startswith("/app/") and not self.is_personal
        return f"/w/{self.slug}{path}" if is_moved else path

    @property
    def is_personal(self) -> bool:
        return self.person_id is not None

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def is_watching(self) -> bool:
        """Does a member have a WebSocket open on it?"""
        return self.watching_until is not None and self.watching_until > timezone.now()


class HeldManager(models.Manager[M]):
    def of(self, workspace: Workspace | int) -> models.QuerySet[M]:
        """What the workspace holds. Its own relations, such as `sessions`, give the same."""
        return self.filter(workspace=workspace)


class Held(models.Model):
    """A row that a workspace holds. Each kind declares its own `workspace` key."""

    objects: ClassVar[HeldManager[Self]] = HeldManager()

    class Meta:
        abstract = True


class Membership(Held):
    """A person's place in a workspace."""

    class Role(models.TextChoices):
        OWNER = "owner"
        RESPONDER = "responder"
        VIEWER = "viewer"

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="memberships", db_index=False
    )
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="one_membership")]

    def __str__(self) -> str:
        return f"{self.user} in {self.workspace}"

    def is_at_least(self, role: str) -> bool:
        return self.Role.values.index(self.role) <= self.Role.values.index(role)

    @property
    def is_owner(self) -> bool:
        return self.role == self.Role.OWNER

    @property
    def may_respond(self) -> bool:
        """May they chat, answer approvals, replay and correct routing?"""
        return self.is_at_least(self.Role.RESPONDER)


class Invitation(Held):
    """A link that makes one person a member. It is deleted as it is used."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Membership.Role)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    invited_by = models.ForeignKey(Membership, models.CASCADE, related_name="invitations")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Invitation to {self.workspace}"
