"""The daily token budget of the work that nobody watches."""

from datetime import datetime, time, timedelta

from django.utils import timezone

from sessions_app.accounts import usage
from sessions_app.errors import Conflict
from sessions_app.notifications import inbox
from synapse_app.models import UserSettings

SPENT = "The day's token budget is spent."


def allowance(settings: UserSettings) -> int:
    """The tokens that the user may spend today."""
    topped_up = settings.topped_up_to if settings.topped_up_on == timezone.localdate() else 0
    wanted = max(settings.daily_token_budget, topped_up)
    return wanted if settings.token_ceiling is None else min(wanted, settings.token_ceiling)


def is_spent(settings: UserSettings) -> bool:
    return usage.unattended_tokens_today(settings.user_id) >= allowance(settings)


def tomorrow() -> datetime:
    day = timezone.localdate() + timedelta(days=1)
    return datetime.combine(day, time.min, timezone.get_current_timezone())


def tell_owner(user_id: int) -> None:
    inbox.tell_once(
        user_id=user_id,
        topic=_topic(),
        message=f"{SPENT} Events are held until tomorrow, unless you resume or discard them.",
        link="/app/activity?status=held",
    )


def make_room(settings: UserSettings) -> None:
    """If the budget is spent, allow one more budget's worth today."""
    spent = usage.unattended_tokens_today(settings.user_id)
    if spent >= allowance(settings):
        settings.topped_up_to = spent + settings.daily_token_budget
        settings.topped_up_on = timezone.localdate()
        if not settings.daily_token_budget:
            raise Conflict("The daily token budget is 0. Raise it in the settings.", code="budget")
        if spent >= allowance(settings):
            raise Conflict("Today's spending has reached the ceiling set by staff.", code="budget")
        settings.save(update_fields=["topped_up_to", "topped_up_on"])
    settle(settings.user_id)


def settle(user_id: int) -> None:
    inbox.settle(user_id=user_id, topic=_topic())


def _topic() -> str:
    return f"budget:{timezone.localdate()}"
