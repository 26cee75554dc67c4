"""Rules, pins, reviews and backtests are only shown here. They are worked on in the app."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from sessions_app.admin import display
from sessions_app.admin.access import OwnedAdmin
from synapse_app.models import Backtest, Pin, Review, Rule


@admin.register(Rule)
class RuleAdmin(OwnedAdmin):
    open_to_staff = True
    list_display = ("__str__", "account", "position", "event_type", "action", "is_active")
    list_filter = ("action", "is_active")
    search_fields = ("name", "event_type")
    ordering = ("workspace__name", "position", "id")
    fields = (
        *("account", "name", "position", "is_active", "event_type", "condition"),
        *("action", "profile_id", "session_key", "task", "level"),
        *("target", "when_busy", "wait_seconds", "max_wait_seconds", "collect_cron"),
    )


@admin.register(Pin)
class PinAdmin(OwnedAdmin):
    open_to_staff = True
    list_display = ("__str__", "account", "action", "profile_id", "teaches", "created_at")
    list_filter = ("action",)
    search_fields = ("event_type",)
    fields = (
        *("account", "action", "profile_id", "session_key", "stands_alone", "teaches"),
        *("created_at", "event_id", "event_type", "received_at", "content"),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pin]:
        return super().get_queryset(request).defer("envelope_json")

    @admin.display(description="envelope")
    def content(self, pin: Pin) -> str:
        return display.json_block(pin.event.envelope)


@admin.register(Review)
class ReviewAdmin(OwnedAdmin):
    open_to_staff = True
    list_display = ("__str__", "account", "status", "doubt", "wanted", "created_at")
    list_filter = ("status", "doubt", "wanted")
    fields = (
        *("account", "delivery", "status", "doubt", "created_at"),
        *("wanted", "answered_by", "answered_at"),
    )


@admin.register(Backtest)
class BacktestAdmin(OwnedAdmin):
    open_to_staff = True
    list_display = ("__str__", "account", "status", "done", "total", "tokens", "created_at")
    list_filter = ("status", "created_at")
    fields = (
        *("account", "status", "detail", "created_at", "ended_at", "saved_at"),
        *("done", "total", "calls", "tokens", "cost", "tried"),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Backtest]:
        return super().get_queryset(request).defer(*Backtest.BULKY)

    @admin.display(description="draft")
    def tried(self, backtest: Backtest) -> str:
        return display.json_block(backtest.draft)
