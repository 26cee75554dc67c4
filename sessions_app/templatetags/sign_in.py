"""Tags for the ways in which a person can sign in."""

from typing import Any

from django import template

from sessions_app.accounts import second_factor, sign_on
from sessions_app.models import User

register = template.Library()


@register.simple_tag
def offers_sign_on() -> bool:
    return sign_on.is_configured()


@register.simple_tag
def ways_in(user: User) -> dict[str, Any]:
    return {
        "has_second_factor": second_factor.is_on(user),
        "recovery_codes_left": second_factor.recovery_codes_left(user),
        "has_sign_on": sign_on.links_of(user).exists(),
    }
