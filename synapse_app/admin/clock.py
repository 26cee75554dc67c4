"""Timers and pollers are only shown here. Their owner works on them in the app."""

from django.contrib import admin

from sessions_app.admin.access import OwnedAdmin
from synapse_app.clock import schedules, timers
from synapse_app.models import Batch, Expectation, Poller, Schedule


@admin.register(Schedule)
class ScheduleAdmin(OwnedAdmin):
    list_display = ("name", "account", "cron", "next_at", "action", "is_active")
    list_filter = ("action", "is_active")
    search_fields = ("name",)
    fields = ("account", *schedules.FIELDS, "next_at", "session", "last_delivery")


@admin.register(Expectation)
class ExpectationAdmin(OwnedAdmin):
    list_display = ("name", "account", "state", "deadline", "last_seen_at", "is_active")
    list_filter = ("state", "is_active")
    search_fields = ("name",)
    fields = (
        *("account", *timers.FIELDS, "target", "event_type", "condition"),
        *("every_seconds", "grace_seconds", "state", "deadline", "last_seen_at"),
    )


@admin.register(Batch)
class BatchAdmin(OwnedAdmin):
    list_display = fields = ("name", "account", "size", "release_at", "is_open")
    list_filter = ("is_open",)


@admin.register(Poller)
class PollerAdmin(OwnedAdmin):
    list_display = fields = ("source", "account", "worked_at", "problem")
    joins = ("target", "channel")

    def source(self, poller: Poller) -> str:
        return str(poller)
