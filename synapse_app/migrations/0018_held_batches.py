from typing import Any

from django.db import migrations, models


def hold_followers(apps: Any, schema_editor: Any) -> None:
    """Only the first event of a held batch used to be marked as held."""
    deliveries = apps.get_model("synapse_app", "Delivery").objects
    leaders = deliveries.filter(status="held", run=None, batch__leader=models.F("pk"))
    for batch_id, reason in list(leaders.values_list("batch", "reason")):
        deliveries.filter(batch=batch_id, reason="collecting").update(status="held", reason=reason)


class Migration(migrations.Migration):
    dependencies = [
        ("synapse_app", "0017_titles"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="past_budget",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Let past the spent budget by its owner."
            ),
        ),
        migrations.RunPython(hold_followers, migrations.RunPython.noop),
    ]
