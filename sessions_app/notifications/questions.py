"""Notifications that ask something, which a button on a phone can answer.

`NAVI_QUESTIONS` names each kind of question. Approvals have buttons of their own.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from django.conf import settings
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from sessions_app.models import Membership, Notification
from sessions_app.notifications import copies


@dataclass(frozen=True)
class Question:
    labels: Mapping[str, str]
    """Of its buttons, by their answers: up to eight small letters each."""
    take: Callable[[Notification, str, Membership], str]
    """Acts on a member's answer, closes the question, and says what it did. Raises Refusal."""


def of(notification: Notification) -> Question | None:
    """None if it asks nothing, or no longer."""
    name = notification.question
    return import_string(settings.NAVI_QUESTIONS[name]) if name else None


def close(notifications: QuerySet[Notification], *, outcome: str) -> None:
    """Have the messages that were sent show the outcome, and no buttons."""
    if ids := [*notifications.exclude(question="").values_list("pk", flat=True)]:
        Notification.objects.filter(pk__in=ids).update(question="", outcome=outcome)
        copies.send_anew(Notification.objects.filter(pk__in=ids))
