"""Putting somebody on call for a while. A responder can take a shift, and an owner give one."""

from datetime import UTC, datetime

from django.db.models import QuerySet
from django.utils import timezone

from sessions_app import locks
from sessions_app.errors import Conflict, Forbidden, Missing, Refusal
from sessions_app.live import stream
from sessions_app.models import Membership, Override, Workspace
from sessions_app.on_call import rota
from sessions_app.workspaces import audit

MOST_OVERRIDES = 200
LAST_YEAR = 2999


def coming(workspace: Workspace) -> QuerySet[Override]:
    """Those that have not ended."""
    found = workspace.overrides.filter(ends_at__gt=timezone.now())
    return found.select_related("membership__user", "workspace")


def create(
    *,
    workspace: Workspace,
    username: str,
    ends_at: datetime,
    starts_at: datetime | None = None,
    by: Membership | None = None,
) -> Override:
    """It starts now, unless it says otherwise. Without `by` it is the operator's doing."""
    with locks.named(workspace.pk, "members"):
        workspace.overrides.filter(ends_at__lte=timezone.now()).delete()
        if workspace.overrides.count() >= MOST_OVERRIDES:
            raise Conflict(f"At most {MOST_OVERRIDES} overrides can lie ahead.", code="limit")
        member = rota.responder_named(workspace, username, field="username")
        override = Override(workspace=workspace, membership=member)
        override.starts_at, override.ends_at = starts_at or timezone.now(), ends_at
        _save(override, "override.created", by)
    return override


def update(
    *,
    override: Override,
    username: str | None = None,
    starts_at: datetime | None = None,
    ends_at: datetime | None = None,
    by: Membership | None = None,
) -> None:
    _require_own(override, by)
    workspace = override.workspace
    with locks.named(workspace.pk, "members"):
        if not workspace.overrides.filter(pk=override.pk).exists():
            raise Missing("This override has been deleted.", code="not_found")
        if username is not None:
            override.membership = rota.responder_named(workspace, username, field="username")
        override.starts_at = starts_at or override.starts_at
        override.ends_at = ends_at or override.ends_at
        _save(override, "override.changed", by)


def delete(*, override: Override, by: Membership | None = None) -> None:
    _require_own(override, by)
    with locks.named(override.workspace_id, "members"):
        if Override.objects.filter(pk=override.pk).delete()[0]:
            _announce(override, "override.deleted")


def _save(override: Override, action: str, by: Membership | None) -> None:
    _require_own(override, by)
    for field in ("starts_at", "ends_at"):
        if not 2000 <= getattr(override, field).year <= LAST_YEAR:
            raise Refusal(f"Give a time in the years 2000 to {LAST_YEAR}.", field=field)
    if override.ends_at.astimezone(UTC) <= override.starts_at.astimezone(UTC):
        raise Refusal("An override ends after it starts.", field="ends_at")
    if override.ends_at <= timezone.now():
        raise Refusal("That time has passed.", field="ends_at")
    override.save()
    _announce(override, action)


def _require_own(override: Override, by: Membership | None) -> None:
    if by and not by.is_owner and by.pk != override.membership_id:
        raise Forbidden("Only an owner can change another person's shifts.", code="role")


def _announce(override: Override, action: str) -> None:
    span = {"starts_at": override.starts_at.isoformat(), "ends_at": override.ends_at.isoformat()}
    person = override.membership.user
    audit.record(override.workspace_id, action, person, by=None, id=override.pk, **span)
    stream.changed(override.workspace_id, "on_call")
