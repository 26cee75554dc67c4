"""The released columns and tables that are gone, and where their values are.

Any other that is missing, or whose value has changed, fails the upgrade test.
"""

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
    return settings.user.conversations.values_list("breaker_reset_at", flat=True).first()


COLUMNS = {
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

DROPPED = {
    f"sessions_app.PushMessage.{name}": "Nothing cites or shows it." for name in ("id", "pk")
}
"""For "app.Model.column": why nothing needs its value."""
