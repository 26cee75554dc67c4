"""An ntfy topic that can be guessed stops answering approvals, and its owner is told."""

import json
from typing import Any

from django.db import migrations

from sessions_app.notifications.ntfy_topics import is_guessable

MESSAGE = (
    "Your channel “{}” no longer answers approvals: its ntfy topic can be guessed, and whoever "
    "guesses it could answer for you. Open the channel, press “Make a new topic”, and subscribe "
    "to that in the ntfy app."
)


def switch_off(apps: Any, schema_editor: Any) -> None:
    Channel, Membership, Notification = (
        apps.get_model("sessions_app", name) for name in ("Channel", "Membership", "Notification")
    )
    for channel in Channel.objects.filter(kind="ntfy", takes_answers=True):
        if not is_guessable(json.loads(channel.config)["url"].rpartition("/")[2]):
            continue
        Channel.objects.filter(pk=channel.pk).update(takes_answers=False)
        owner = Membership.objects.get(user=channel.user_id, workspace__person=channel.user_id)
        notification = Notification.objects.create(
            workspace_id=owner.workspace_id,
            message=MESSAGE.format(channel.name),
            level="warning",
            link=f"/app/settings/channels/{channel.pk}",
            topic=f"guessable:{channel.pk}",
        )
        owner.unread_marks.create(notification=notification)


class Migration(migrations.Migration):
    dependencies = [("sessions_app", "0014_backoff_and_button_salt")]
    operations = [migrations.RunPython(switch_off, migrations.RunPython.noop)]
