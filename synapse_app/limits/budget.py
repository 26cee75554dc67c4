"""The daily token budget of the work that nobody watches, and staff's ceiling on all work."""

from datetime import datetime, time, timedelta

from django.db.models import F, FilteredRelation, Q

from sessions_app.accounts import usage
from sessions_app.errors import Conflict
from sessions_app.models import User
from sessions_app.notifications import inbox
from synapse_app.models import Doc, UserSettings

SPENT = "The day's token budget is spent."
CEILING_REACHED = "Today's spending has reached the ceiling set by staff."


def allowance(settings: UserSettings) -> int:
    """The tokens that reactions and backtests may spend today."""
    topped_up = settings.topped_up_to if settings.topped_up_on == settings.user.today else 0
    wanted = max(settings.daily_token_budget, topped_up)
    return wanted if settings.token_ceiling is None else min(wanted, settings.token_ceiling)


def tokens_left(settings: UserSettings) -> int:
    return left(settings, usage.spent_today(settings.user))


def is_spent(settings: UserSettings) -> bool:
    return not tokens_left(settings)


def left(settings: UserSettings, spent: usage.Spent) -> int:
    tokens = allowance(settings) - spent.unattended_tokens
    if settings.token_ceiling is not None:
        tokens = min(tokens, settings.token_ceiling - spent.tokens)
    return max(tokens, 0)


def ceiling_is_reached(settings: UserSettings, spent: usage.Spent) -> bool:
    return settings.token_ceiling is not None and spent.tokens >= settings.token_ceiling


def read(user: User) -> tuple[UserSettings, usage.Spent]:
    """The settings without their documents, and today's spending, in one statement."""
    today = FilteredRelation("user__daily_usage", condition=Q(user__daily_usage__day=user.today))
    spent = {f"spent_{name}": F(f"today__{name}") for name in usage.Spent._fields}
    rows = UserSettings.objects.defer(*(doc.field for doc in Doc)).annotate(today=today)
    settings = rows.annotate(**spent).get(user=user)
    return settings, usage.Spent(*(getattr(settings, name) or 0 for name in spent))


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
    if not left(settings, spent):
        raise Conflict(CEILING_REACHED, code="budget")
    settings.save(update_fields=["topped_up_to", "topped_up_on"])


def settle(user: User) -> None:
    inbox.settle(user_id=user.pk, topic=_topic(user))


def _topic(user: User) -> str:
    return f"budget:{user.today}"
