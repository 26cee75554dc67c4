from importlib import import_module

from django.apps import AppConfig


class SynapseConfig(AppConfig):
    name = "synapse_app"
    verbose_name = "Events and reactions"

    def ready(self) -> None:
        for module_with_receivers in (
            "targets.bots",
            "targets.bot_privacy",
            "targets.mailboxes",
            "targets.feeds",
            "inbound.pollers",
            "clock.schedules",
            "clock.expectations",
            "reactions.finalise",
            "limits.holds",
            "preferences.user_settings",
            "backtests.proposals",
            "history.index",
        ):
            import_module(f"synapse_app.{module_with_receivers}")
