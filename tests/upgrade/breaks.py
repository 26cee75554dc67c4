"""What today's REST changes on purpose. CHANGELOG.md gives each its upgrade step."""

from unittest.mock import ANY

SCHEMA = [
    r"notifications items (properties pushes is gone|required lacks 'pushes')$",
    r"^paths /approvals.* session_id type was 'string' and is \['string', 'null'\]$",
    r"^paths /telegram-bots .* queue default was False and is True$",
]
"""Patterns for what test_openapi.py would otherwise report as lost."""


def as_today(released):
    """A released answer, with the changes made to it."""
    if isinstance(released, list):
        return [as_today(item) for item in released]
    if not isinstance(released, dict):
        return released
    today = {key: as_today(value) for key, value in released.items()}
    if "pushes" in today:
        devices = [push | {"kind": "push"} for push in today.pop("pushes")]
        today["channels"] = devices + today.get("channels", [])
    return today


def tell_of_guessable_topic(answers):
    """The upgrade adds this notification for the topic's owner."""
    answers["/notifications"]["results"].insert(0, ANY)
