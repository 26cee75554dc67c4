"""What the database says about many sockets, read in a fixed number of queries."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.contrib.sessions.models import Session as Login
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.utils import timezone

from sessions_app.accounts import accounts
from sessions_app.models import Approval, Membership, Run, Session, UnreadMark
from sessions_app.workspaces import access


@dataclass(frozen=True)
class Facts:
    members: dict[int, tuple[str, str]]
    """The `rights_of` each membership that still counts."""
    credentials: set[str]
    """The API tokens and login cookies that are still valid."""
    unread: dict[int, int]
    """By membership."""
    approvals: dict[int, int]
    """By workspace."""
    sessions: dict[str, tuple[str, int, str]]
    """Each session's profile, and the id and status of its latest run: 0 and "" if it has none."""


def rights_of(membership: Membership) -> tuple[str, str]:
    """A socket is admitted afresh when these change."""
    return membership.workspace.role, membership.user.password


def read(
    *, members: Collection[Membership], credentials: Collection[str], session_ids: Collection[str]
) -> Facts:
    current = access.in_force().filter(pk__in={member.pk for member in members})
    unread = UnreadMark.objects.filter(membership__in={member.pk for member in members})
    pending = Approval.objects.filter(
        workspace__in={member.workspace_id for member in members}, status=Approval.Status.PENDING
    )
    logins = Login.objects.filter(pk__in=credentials, expire_date__gt=timezone.now())
    latest = Run.objects.filter(session=OuterRef("pk")).order_by("-id")[:1]
    sessions = Session.objects.filter(pk__in=session_ids).values_list(
        "pk", "profile_id", Subquery(latest.values("id")), Subquery(latest.values("status"))
    )
    return Facts(
        members={each.pk: rights_of(each) for each in current.select_related("user", "workspace")},
        credentials={*accounts.valid_tokens(credentials), *logins.values_list("pk", flat=True)},
        unread=_count_by("membership", unread),
        approvals=_count_by("workspace", pending),
        sessions={
            str(pk): (profile_id, run_id or 0, status or "")
            for pk, profile_id, run_id, status in sessions
        },
    )


def _count_by(key: str, rows: QuerySet[Any]) -> dict[int, int]:
    return dict(rows.order_by().values_list(key).annotate(Count("id")))
