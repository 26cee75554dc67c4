"""Deliveries with their receipts, replay and erasure."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from agents.text import clip
from sessions_app.admin import display
from sessions_app.admin.access import OwnedAdmin, ReadOnlyInline, operator
from sessions_app.errors import Refusal
from synapse_app import replay
from synapse_app.erasure import erasures
from synapse_app.models import Attachment, Attempt, Delivery

OUTCOME = ("status", "reason", "detail", "started_at", "routed_at", "ended_at")
ROUTING = ("rule", "understood", "task", "requested_profile_id", "profile_id", "session_key")
IN_FORCE = ("instructions_version", "dispatcher_instructions_version", "dispatcher_usage")
# Each is a field of the confirming form, and Django takes 1,000 of those.
MOST_TO_CONFIRM = 500


class AttemptInline(ReadOnlyInline):
    model = Attempt
    verbose_name = "earlier attempt"
    verbose_name_plural = "earlier attempts"
    fields = (*OUTCOME, *ROUTING)


class FileInline(ReadOnlyInline):
    model = Attachment
    fk_name = "delivery"
    verbose_name = "file"
    verbose_name_plural = "files"
    fields = ("media_type", "size", "problem")


@admin.register(Delivery)
class DeliveryAdmin(OwnedAdmin):
    open_to_staff = True
    change_form_template = "admin/receipt.html"
    list_display = ("id", "event", "account", "target", "status", "why", "created_at")
    list_display_links = ("id", "event")
    list_filter = ("status", "created_at", "reason")
    search_fields = ("event_id__exact", "event_type", "target__token_ref")
    search_help_text = "A workspace, a target, an event type, or a whole event id."
    actions = ("replay", "replay_from_start", "erase")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return super().get_queryset(request).select_related("target").defer(*Delivery.BULKY)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        event = ("account", "target", "event_id", "event_type", "created_at", "attempt")
        transcript = ("session", "continued", "run") if operator(request).is_superuser else ()
        return [
            (None, {"fields": event}),
            ("Outcome", {"fields": (*OUTCOME, *transcript)}),
            ("Routing", {"fields": (*ROUTING, *IN_FORCE)}),
            ("Event", {"fields": ("content",)}),
        ]

    def get_inlines(self, request: HttpRequest, obj: Any) -> list[Any]:
        parts = {FileInline: obj and obj.file_count, AttemptInline: obj and obj.attempt > 1}
        return [inline for inline, has_rows in parts.items() if has_rows]

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context["may_replay"] = self.has_operate_permission(request)
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(ordering="title")
    def event(self, delivery: Delivery) -> str:
        return clip(str(delivery), 60)

    @admin.display(description="reason", ordering="reason")
    def why(self, delivery: Delivery) -> str:
        return delivery.reason

    @admin.display(description="envelope")
    def content(self, delivery: Delivery) -> str:
        return display.json_block(delivery.envelope)

    @admin.action(description="Replay the selected deliveries", permissions=["operate"])
    def replay(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> HttpResponse | None:
        return self._replay(request, chosen, from_start=False)

    @admin.action(description="Replay them from the start", permissions=["operate"])
    def replay_from_start(
        self, request: HttpRequest, chosen: QuerySet[Delivery]
    ) -> HttpResponse | None:
        return self._replay(request, chosen, from_start=True)

    def has_erase_permission(self, request: HttpRequest) -> bool:
        """It reaches into transcripts, which staff cannot open."""
        return operator(request).is_superuser

    @admin.action(description="Erase them, and all that quotes them", permissions=["erase"])
    def erase(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> HttpResponse | None:
        events = list(chosen[: MOST_TO_CONFIRM + 1])
        try:
            if len(events) > MOST_TO_CONFIRM or len({each.workspace_id for each in events}) != 1:
                raise Refusal(f"Choose at most {MOST_TO_CONFIRM} events, all of one workspace.")
            surveyed = erasures.survey(workspace=events[0].workspace, ids=[e.pk for e in events])
            if fingerprint := request.POST.get("fingerprint"):
                erasures.erase(surveyed, fingerprint=fingerprint)
                erased = f"Events erased: {len(surveyed.plan.events)}."
                self.message_user(request, erased, messages.SUCCESS)
                return None
        except Refusal as refusal:
            self.message_user(request, str(refusal), messages.ERROR)
            return None
        context = {"title": "Erase for good?", "opts": self.opts, "events": events}
        context |= self.admin_site.each_context(request) | {"survey": surveyed}
        return TemplateResponse(request, "admin/confirm_erasure.html", context)

    def _replay(
        self, request: HttpRequest, chosen: QuerySet[Delivery], *, from_start: bool
    ) -> HttpResponse | None:
        """Replay what is safe to, and ask about the rest."""
        deliveries = list(chosen)
        confirm = "confirm" in request.POST
        tally = replay.replay_all(
            deliveries=chosen, from_start=from_start, confirm=confirm, by=operator(request)
        )
        refused = dict(tally.refused)
        doubtful, causes = [], set()
        for delivery in deliveries:
            if delivery.pk not in refused:
                self.log_change(request, delivery, "Replayed.")
            elif delivery.has_ended and replay.tools_ran(delivery):
                doubtful.append(delivery)
            else:
                causes.add(refused[delivery.pk])
        if tally.replayed:
            self.message_user(request, f"Replayed: {tally.replayed}.", messages.SUCCESS)
        if causes:
            left = f"Not replayed: {len(refused) - len(doubtful)}. {' '.join(sorted(causes))}"
            self.message_user(request, left, messages.WARNING)
        if not doubtful:
            return None
        context = self.admin_site.each_context(request) | {
            "title": "Run the tools again?",
            "opts": self.opts,
            "action": "replay_from_start" if from_start else "replay",
            "deliveries": doubtful[:MOST_TO_CONFIRM],
            "unlisted": len(doubtful[MOST_TO_CONFIRM:]),
        }
        return TemplateResponse(request, "admin/confirm_replay.html", context)
