from typing import Any

from django.db import migrations
from django.db.models import F


def fill(apps: Any, schema_editor: Any) -> None:
    """Nobody recorded in which chat these were asked for, so their answers go to the members."""
    Delivery = apps.get_model("synapse_app", "Delivery")
    set_by_agent = apps.get_model("synapse_app", "Schedule").objects.exclude(set_in=None)
    for schedule in set_by_agent.select_related("set_in"):
        session = schedule.set_in
        chats = Delivery.objects.filter(session=session, target__scheme__in=["telegram", "slack"])
        schedule.conversation_id = session.conversation_id
        schedule.session_profile_id = session.profile_id
        schedule.is_reminder = not session.special or chats.exists()
        schedule.save()
    apps.get_model("synapse_app", "Expectation").objects.update(last_on_time_at=F("last_seen_at"))


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0019_reminders")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
