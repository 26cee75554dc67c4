from functools import cache, partial
from typing import Any

from django.http import HttpRequest

from sessions_app.consent import approvals
from sessions_app.notifications import inbox


def counts(request: HttpRequest) -> dict[str, Any]:
    """The navigation's badges. They cost a query only where a template shows them."""
    membership = getattr(request, "membership", None)
    if membership is None:
        return {}
    return {
        "unread_count": cache(partial(inbox.unread_count, membership)),
        "pending_approvals": cache(partial(approvals.pending_count, membership.workspace_id)),
    }
