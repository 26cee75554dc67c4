"""Gives the rules in a backtest of 0.1.0 the fields that rules have gained since."""

from typing import Any

from django.db import migrations

ADDED = {
    "target_id": None,
    "when_busy": "",
    "wait_seconds": 0,
    "max_wait_seconds": 0,
    "collect_cron": "",
}


def complete(apps: Any, schema_editor: Any) -> None:
    backtests = apps.get_model("synapse_app", "Backtest").objects
    for backtest in backtests.only("draft", "baseline").iterator(chunk_size=20):
        for side in (backtest.draft, backtest.baseline):
            if "rules" in side:
                side["rules"] = [ADDED | rule for rule in side["rules"]]
        backtest.save(update_fields=["draft", "baseline"])


class Migration(migrations.Migration):
    dependencies = [("synapse_app", "0011_held_by_workspaces")]
    operations = [migrations.RunPython(complete, migrations.RunPython.noop)]
