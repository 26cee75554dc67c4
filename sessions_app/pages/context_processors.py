from functools import cache, partial
from typing import Any

from django.db.models import Count, F, FilteredRelation, Q
from django.http import HttpRequest

from sessions_app.consent import approvals
from sessions_app.models import Approval, User, Workspace
from sessions_app.notifications import inbox


def workspace(request: HttpRequest) -> dict[str, Any]:
    """The role, the navigation's badges and the switcher. Each costs a query only where shown."""
    membership = getattr(request, "membership", None)
    if membership is None:
        return {}
    return {
        "membership": membership,
        "unread_count": cache(partial(inbox.unread_count, membership)),
        "pending_approvals": cache(partial(approvals.pending_count, membership.workspace_id)),
        "switcher": cache(partial(_switcher, membership.user, membership.workspace)),
    }


def _switcher(user: User, current: Workspace) -> dict[str, Any] | None:
    pending = FilteredRelation("approvals", condition=Q(approvals__status=Approval.Status.PENDING))
    theirs = (
        Workspace.objects.filter(memberships__user=user)
        .annotate(pending=pending, waiting=Count("pending"))
        .order_by(F("person").asc(nulls_last=True), "name")
    )
    if len(theirs) == 1:
        return None
    return {
        "choices": [
            (each, each.page_url("/app/approvals" if each.waiting else "/app/")) for each in theirs
        ],
        "waiting_elsewhere": sum(each.waiting for each in theirs if each != current),
    }
