"""The daily token budget of the work that nobody watches, and staff's ceiling on all work."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta

from django.db.models import F, FilteredRelation, Q, QuerySet

from sessions_app import prepared
from sessions_app.accounts import usage
from sessions_app.errors import Conflict
from sessions_app.models import Workspace
from sessions_app.notifications import inbox
from synapse_app.models import Doc, UserSettings

SPENT = "The day's token budget is spent."
CEILING_REACHED = "Today's spending has reached the ceiling set by staff."


def allowance(settings: UserSettings) -> int:
    """The tokens that reactions and backtests may spend today."""
    topped_up = settings.topped_up_to if settings.topped_up_on == settings.workspace.today else 0
    wanted = max(settings.daily_token_budget, topped_up)
    return wanted if settings.token_ceiling is None else min(wanted, settings.token_ceiling)


def tokens_left(settings: UserSettings) -> int:
    return left(settings, usage.spent_today(settings.workspace))


def is_spent(settings: UserSettings) -> bool:
    return not tokens_left(settings)


def left(settings: UserSettings, spent: usage.Spent) -> int:
    tokens = allowance(settings) - spent.unattended_tokens
    if settings.token_ceiling is not None:
        tokens = min(tokens, settings.token_ceiling - spent.tokens)
    return max(tokens, 0)


def holds(settings: UserSettings, spent: usage.Spent, *, is_waived: Callable[[], bool]) -> bool:
    """An event that its owner has resumed by itself passes the budget, but not the ceiling."""
    return not left(settings, spent) and (ceiling_is_reached(settings, spent) or not is_waived())


def ceiling_is_reached(settings: UserSettings, spent: usage.Spent) -> bool:
    return settings.token_ceiling is not None and spent.tokens >= settings.token_ceiling


def read(workspace: Workspace) -> tuple[UserSettings, usage.Spent]:
    """The settings without their documents, and today's spending, in one statement."""
    [settings] = _with_spending(workspace.pk, workspace.today)
    spent = (getattr(settings, f"spent_{name}") or 0 for name in usage.Spent._fields)
    return settings, usage.Spent(*spent)


@prepared.query
def _with_spending(workspace_id: int, day: date) -> QuerySet[UserSettings]:
    today = FilteredRelation("workspace__daily_usage", condition=Q(workspace__daily_usage__day=day))
    spent = {f"spent_{name}": F(f"today__{name}") for name in usage.Spent._fields}
    rows = UserSettings.objects.defer(*(doc.field for doc in Doc)).annotate(today=today)
    return rows.annotate(**spent).filter(workspace=workspace_id)


def tomorrow(workspace: Workspace) -> datetime:
    return datetime.combine(workspace.today + timedelta(days=1), time.min, workspace.zone)


def tell_owner(workspace: Workspace) -> None:
    inbox.tell_once(
        workspace_id=workspace.pk,
        topic=_topic(workspace),
        message=f"{SPENT} Events are held until tomorrow, unless you resume or discard them.",
        link="/app/activity?status=held",
    )


def top_up(settings: UserSettings) -> None:
    """Leave one whole budget to spend today, or as much of one as the ceiling allows."""
    if not settings.daily_token_budget:
        raise Conflict("The daily token budget is 0. Raise it in the settings.", code="budget")
    spent = usage.spent_today(settings.workspace)
    settings.topped_up_to = spent.unattended_tokens + settings.daily_token_budget
    settings.topped_up_on = settings.workspace.today
    if not left(settings, spent):
        raise Conflict(CEILING_REACHED, code="budget")
    settings.save(update_fields=["topped_up_to", "topped_up_on"])


def require_room_under_ceiling(settings: UserSettings) -> None:
    if ceiling_is_reached(settings, usage.spent_today(settings.workspace)):
        raise Conflict(CEILING_REACHED, code="budget")


def settle(workspace: Workspace) -> None:
    inbox.settle(workspace_id=workspace.pk, topic=_topic(workspace))


def _topic(workspace: Workspace) -> str:
    return f"budget:{workspace.today}"
