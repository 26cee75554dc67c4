"""The daily token budget of the work that nobody watches, and staff's ceiling on all work."""

from datetime import datetime, time, timedelta

from sessions_app.accounts import usage
from sessions_app.errors import Conflict
from sessions_app.models import User
from sessions_app.notifications import inbox
from synapse_app.models import UserSettings

SPENT = "The day's token budget is spent."
CEILING_REACHED = "Today's spending has reached the ceiling set by staff."


def allowance(settings: UserSettings) -> int:
    """The tokens that reactions and backtests may spend today."""
    topped_up = settings.topped_up_to if settings.topped_up_on == settings.user.today else 0
    wanted = max(settings.daily_token_budget, topped_up)
    return wanted if settings.token_ceiling is None else min(wanted, settings.token_ceiling)


def tokens_left(settings: UserSettings) -> int:
    return _left(settings, usage.spent_today(settings.user))


def is_spent(settings: UserSettings) -> bool:
    return not tokens_left(settings)


def ceiling_is_reached(settings: UserSettings) -> bool:
    ceiling = settings.token_ceiling
    return ceiling is not None and usage.spent_today(settings.user).tokens >= ceiling


def tomorrow(user: User) -> datetime:
    return datetime.combine(user.today + timedelta(days=1), time.min, user.zone)


def tell_owner(user: User) -> None:
    inbox.tell_once(
        user_id=user.pk,
        topic=_topic(user),
        message=f"{SPENT} Events are held until tomorrow, unless you resume or discard them.",
        link="/app/activity?status=held",
    )


def top_up(settings: UserSettings) -> None:
    """Leave one whole budget to spend today, or as much of one as the ceiling allows."""
    if not settings.daily_token_budget:
        raise Conflict("The daily token budget is 0. Raise it in the settings.", code="budget")
    spent = usage.spent_today(settings.user)
    settings.topped_up_to = spent.unattended_tokens + settings.daily_token_budget
    settings.topped_up_on = settings.user.today
    if not _left(settings, spent):
        raise Conflict(CEILING_REACHED, code="budget")
    settings.save(update_fields=["topped_up_to", "topped_up_on"])


def settle(user: User) -> None:
    inbox.settle(user_id=user.pk, topic=_topic(user))


def _left(settings: UserSettings, spent: usage.Spent) -> int:
    left = allowance(settings) - spent.unattended_tokens
    if settings.token_ceiling is not None:
        left = min(left, settings.token_ceiling - spent.tokens)
    return max(left, 0)


def _topic(user: User) -> str:
    return f"budget:{user.today}"
