"""Rotas, overrides and escalations are only shown here. Members work on them in the app."""

from django.contrib import admin

from sessions_app.admin.access import OwnedAdmin, ReadOnlyInline
from sessions_app.models import Escalation, Override, Page, Rota
from sessions_app.on_call import rota
from sessions_app.on_call.shifts import Roster


@admin.register(Rota)
class RotaAdmin(OwnedAdmin):
    list_display = ("account", "handover")
    fields = ("account", "on_call_now", "turns", "handover", "escalation")

    def on_call_now(self, row: Rota) -> str:
        return str(Roster(row.workspace).now or "All responders")

    def turns(self, row: Rota) -> str:
        return ", ".join(rota.describe(Roster(row.workspace))["rota"])

    def escalation(self, row: Rota) -> str:
        steps = rota.describe(Roster(row.workspace))["escalation"]
        return ", then ".join(f"{step['to']} after {step['after_seconds']} s" for step in steps)


@admin.register(Override)
class OverrideAdmin(OwnedAdmin):
    list_display = fields = ("username", "account", "starts_at", "ends_at")
    joins = ("membership__user",)


class Pages(ReadOnlyInline):
    model = Page
    fields = readonly_fields = ("user", "step", "passed_over", "created_at")


@admin.register(Escalation)
class EscalationAdmin(OwnedAdmin):
    list_display = ("__str__", "account", "step", "next_step_at", "ended_at", "acknowledged_by")
    fields = ("account", "created_at", "step", "next_step_at", "ended_at", "acknowledged_by")
    list_filter = ("created_at",)
    joins = ("notification__acknowledged_by",)
    inlines = (Pages,)

    def acknowledged_by(self, row: Escalation) -> str:
        return str(row.notification.acknowledged_by or self.get_empty_value_display())
