"""The daily budgets, in tokens and in dollars, of the work that nobody watches, and staff's
ceiling on all work."""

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
COST_SPENT = "The day's cost budget is spent."
UNPRICED = (
    "A model with no known price was called today. Your cost budget cannot count its calls, so "
    "only the token budget limits them. Give its price in NAVI_MODEL_PRICES, as 0/0 if it is free."
)
CEILING_REACHED = "Today's spending has reached the ceiling set by staff."


def allowance(settings: UserSettings) -> int:
    """The tokens that reactions and backtests may spend today."""
    topped_up = settings.topped_up_to if settings.topped_up_on == settings.workspace.today else 0
    wanted = max(settings.daily_token_budget, topped_up)
    return wanted if settings.token_ceiling is None else min(wanted, settings.token_ceiling)


def cost_allowance(settings: UserSettings) -> float | None:
    """The dollars that they may spend today. None is no limit."""
    if settings.daily_cost_budget is None or settings.topped_up_on != settings.workspace.today:
        return settings.daily_cost_budget
    return max(settings.daily_cost_budget, settings.cost_topped_up_to)


def cost_of(spent: usage.Spent) -> float | None:
    """What the cost budget counts. None if some of it has no price."""
    return None if spent.unattended_unpriced_tokens else round(spent.unattended_cost, 12)


def tokens_left(settings: UserSettings) -> int:
    return left(settings, usage.spent_today(settings.workspace))


def is_spent(settings: UserSettings) -> bool:
    return bool(why_spent(settings, usage.spent_today(settings.workspace)))


def why_spent(settings: UserSettings, spent: usage.Spent) -> str:
    """Empty while both budgets have room."""
    if not left(settings, spent):
        return SPENT
    dollars = cost_allowance(settings)
    return COST_SPENT if dollars is not None and round(spent.unattended_cost, 12) >= dollars else ""


def left(settings: UserSettings, spent: usage.Spent) -> int:
    tokens = allowance(settings) - spent.unattended_tokens
    if settings.token_ceiling is not None:
        tokens = min(tokens, settings.token_ceiling - spent.tokens)
    return max(tokens, 0)


def holds(settings: UserSettings, spent: usage.Spent, *, is_waived: Callable[[], bool]) -> str:
    """Why an event is held, or nothing.

    An event that its owner has resumed by itself passes the budgets, but not the ceiling.
    """
    why = why_spent(settings, spent)
    return why if why and (ceiling_is_reached(settings, spent) or not is_waived()) else ""


def tell_if_unpriced(workspace: Workspace, settings: UserSettings, spent: usage.Spent) -> None:
    if settings.daily_cost_budget is not None and spent.unattended_unpriced_tokens:
        inbox.tell_once(
            workspace_id=workspace.pk,
            topic=f"unpriced:{workspace.today}",
            message=UNPRICED,
            link="/app/activity/costs",
        )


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


def tell_owner(workspace: Workspace, why: str) -> None:
    inbox.tell_of_stuck_events(
        workspace_id=workspace.pk,
        topic=_topic(workspace),
        message=f"{why} Events are held until tomorrow, unless you resume or discard them.",
        link="/app/activity?status=held",
    )


def top_up(settings: UserSettings) -> None:
    """Leave one whole budget to spend today, or as much of one as the ceiling allows."""
    if not settings.daily_token_budget:
        raise Conflict("The daily token budget is 0. Raise it in the settings.", code="budget")
    if settings.daily_cost_budget == 0:
        raise Conflict("The daily cost budget is 0. Raise it in the settings.", code="budget")
    spent = usage.spent_today(settings.workspace)
    settings.cost_topped_up_to = spent.unattended_cost + (settings.daily_cost_budget or 0)
    settings.topped_up_to = spent.unattended_tokens + settings.daily_token_budget
    settings.topped_up_on = settings.workspace.today
    if not left(settings, spent):
        raise Conflict(CEILING_REACHED, code="budget")
    settings.save(update_fields=["topped_up_to", "cost_topped_up_to", "topped_up_on"])


def require_room_under_ceiling(settings: UserSettings) -> None:
    if ceiling_is_reached(settings, usage.spent_today(settings.workspace)):
        raise Conflict(CEILING_REACHED, code="budget")


def settle(workspace: Workspace) -> None:
    inbox.settle(workspace_id=workspace.pk, topic=_topic(workspace))


def _topic(workspace: Workspace) -> str:
    return f"budget:{workspace.today}"
