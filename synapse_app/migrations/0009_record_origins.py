"""Records, for what is already stored, whose words it holds and that search has to read it."""

from typing import Any

from django.db import migrations
from django.db.models import Q


def record(apps: Any, schema_editor: Any) -> None:
    def rows(label: str) -> Any:
        return apps.get_model(label).objects

    rows("sessions_app.Session").filter(special=True).update(has_read_outside_text=True)
    turns = rows("sessions_app.Message").filter(role__in=("user", "assistant"), is_display=True)
    turns.exclude(content="").update(to_index=True)
    chats = rows("synapse_app.Target").filter(Q(is_bot=True) | Q(scheme="slack"))
    rows("synapse_app.Delivery").filter(target__in=chats).update(others_listen=True)
    rows("synapse_app.UserSettings").update(told_of_model_trouble=True)


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0008_full_text_index")]

    operations = [migrations.RunPython(record)]
