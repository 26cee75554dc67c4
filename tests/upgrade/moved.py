"""The released columns and tables that are gone, and where their values are.

Any other that is missing, or whose value has changed, fails the upgrade test.
"""

from django.apps import apps

from sessions_app.models import OutboxMessage


def key_digest(row):
    return row.conversation.key_digest if row.conversation else ""


def memory(run):
    parts = {
        "read": run.versions_read,
        "problems": run.problems,
        "continues": [earlier.pk for earlier in reversed(run.earlier_runs())],
    }
    return {name: value for name, value in parts.items() if value or name == "read"}


def loop_reset_at(settings):
    return settings.workspace.conversations.values_list("breaker_reset_at", flat=True).first()


def person(row):
    """The account that held the row is the person whose workspace holds it."""
    return row.workspace.person_id


HELD_BY_WORKSPACES = [
    model._meta.label
    for model in apps.get_models()
    if hasattr(model, "workspace_id") and not hasattr(model, "user_id")
]

COLUMNS = {
    **{f"{label}.user_id": person for label in [*HELD_BY_WORKSPACES, "sessions_app.PushMessage"]},
    "sessions_app.Notification.read": lambda notification: not notification.unread_marks.exists(),
    "sessions_app.Run.memory": memory,
    "sessions_app.Run.thread": key_digest,
    "sessions_app.Session.thread": key_digest,
    "synapse_app.Delivery.thread": key_digest,
    "synapse_app.UserSettings.loop_reset_at": loop_reset_at,
}
"""For "app.Model.column": a function from today's row to the released value."""


def push(released):
    return OutboxMessage.objects.get(
        notification=released["notification_id"], subscription=released["subscription_id"]
    )


TABLES = {"sessions_app.PushMessage": push}
"""For "app.Model": a function from a released row, as a dict, to today's row."""

REPLACED_BY_SOURCES = [
    "sessions_app.Conversation.chat",
    "sessions_app.Session.has_read_outside_text",
    "sessions_app.Session.holds_memory",
    "synapse_app.Delivery.from_owner",
    "synapse_app.Delivery.others_listen",
    "synapse_app.Schedule.from_owner",
    "synapse_app.Target.shares_memory",
]

DROPPED = {
    **dict.fromkeys(REPLACED_BY_SOURCES, "Sources, audiences and shares are made from it."),
    "sessions_app.PushMessage.id": "Nothing cites or shows it.",
    "sessions_app.PushMessage.pk": "Nothing cites or shows it.",
    "sessions_app.User.watching_until": "It lapses within a minute, and an open page sets it anew.",
}
"""For "app.Model.column": why nothing needs its value."""
