from functools import cache, partial
from typing import Any

from django.http import HttpRequest

from sessions_app.consent import approvals
from sessions_app.notifications import inbox


def counts(request: HttpRequest) -> dict[str, Any]:
    """The navigation's badges. They cost a query only where a template shows them."""
    user = getattr(request, "user", None)
    if user is None or not user.is_authenticated:
        return {}
    return {
        "unread_count": cache(partial(inbox.unread_count, user.pk)),
        "pending_approvals": cache(partial(approvals.pending_count, user.pk)),
    }
