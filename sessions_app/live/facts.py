"""What the database says about many sockets, read in a fixed number of queries."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.contrib.sessions.models import Session as Login
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.utils import timezone

from sessions_app.accounts import accounts
from sessions_app.models import Approval, Notification, Run, Session, User


@dataclass(frozen=True)
class Facts:
    accounts: dict[int, tuple[str, str]]
    """The role and password hash of each active account."""
    credentials: set[str]
    """The API tokens and login cookies that are still valid."""
    unread: dict[int, int]
    approvals: dict[int, int]
    sessions: dict[str, tuple[str, int, str]]
    """Each session's profile, and the id and status of its latest run: 0 and "" if it has none."""


def read(
    *, user_ids: Collection[int], credentials: Collection[str], session_ids: Collection[str]
) -> Facts:
    users = User.objects.filter(pk__in=user_ids, is_active=True)
    logins = Login.objects.filter(pk__in=credentials, expire_date__gt=timezone.now())
    latest = Run.objects.filter(session=OuterRef("pk")).order_by("-id")[:1]
    sessions = Session.objects.filter(pk__in=session_ids).values_list(
        "pk", "profile_id", Subquery(latest.values("id")), Subquery(latest.values("status"))
    )
    return Facts(
        accounts={user.pk: (user.role, user.password) for user in users.only("role", "password")},
        credentials={*accounts.valid_tokens(credentials), *logins.values_list("pk", flat=True)},
        unread=_count_by_user(Notification.objects.filter(read=False), user_ids),
        approvals=_count_by_user(Approval.objects.filter(status=Approval.Status.PENDING), user_ids),
        sessions={
            str(pk): (profile_id, run_id or 0, status or "")
            for pk, profile_id, run_id, status in sessions
        },
    )


def _count_by_user(rows: QuerySet[Any], user_ids: Collection[int]) -> dict[int, int]:
    return dict(rows.filter(user__in=user_ids).order_by().values_list("user").annotate(Count("id")))
