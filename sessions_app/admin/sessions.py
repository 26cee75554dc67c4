"""Sessions with their transcripts, and runs with their tool calls. Both take a superuser."""

from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from sessions_app.admin import display
from sessions_app.admin.access import OwnedAdmin, ReadOnlyInline
from sessions_app.admin.writes import DeletesProperly
from sessions_app.conversations import chat
from sessions_app.models import Run, Session, ToolCall
from sessions_app.runs import lifecycle

MESSAGES_PER_PAGE = 100


@admin.register(Session)
class SessionAdmin(DeletesProperly, OwnedAdmin):
    offers = ("view", "delete")
    consequence = (
        "its run is stopped and its transcript erased. Its events keep their receipts, and its "
        "approvals and reminders are kept."
    )
    change_form_template = "admin/transcript.html"
    list_display = ("title", "account", "profile_id", "special", "last_active")
    list_filter = ("special", "last_active")
    search_fields = ("name",)
    ordering = ("-last_active",)
    actions = ("stop",)
    fieldsets = (
        (None, {"fields": ("account", "profile_id", "special", "last_active", "its_runs")}),
        ("Metadata", {"classes": ["collapse"], "fields": ("id", "created_at", "metadata")}),
    )

    @admin.display(description="name", ordering="name")
    def title(self, session: Session) -> str:
        return str(session)

    @admin.display(description="runs")
    def its_runs(self, session: Session) -> str:
        label = f"{session.runs.count()} in all"
        return display.list_link(label, "sessions_app_run", session=session.pk)

    def metadata(self, session: Session) -> str:
        return display.json_block(session.session_metadata)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        pages = Paginator(context["original"].messages.all(), MESSAGES_PER_PAGE)
        context["transcript"] = pages.get_page(request.GET.get("page"))
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.action(description="Stop the selected sessions' runs", permissions=["operate"])
    def stop(self, request: HttpRequest, sessions: QuerySet[Session]) -> None:
        stopped = [session for session in sessions if lifecycle.stop(session=session)]
        for session in stopped:
            self.log_change(request, session, "Stopped its run.")
        self.message_user(request, f"Runs stopped: {len(stopped)}.")

    def remove(self, obj: Session) -> None:
        chat.delete(session=obj)


class ToolCallInline(ReadOnlyInline):
    model = ToolCall
    fields = readonly_fields = ("status", "started_at", "ended_at", "given", "answer", "is_error")

    def get_queryset(self, request: HttpRequest) -> QuerySet[ToolCall]:
        return super().get_queryset(request).select_related("result")

    @admin.display(description="arguments")
    def given(self, call: ToolCall) -> str:
        return display.block(call.arguments)

    @admin.display(description="result")
    def answer(self, call: ToolCall) -> str:
        return display.block(call.result.content) if call.result else self.get_empty_value_display()


@admin.register(Run)
class RunAdmin(OwnedAdmin):
    links_by = ("session",)
    list_display = ("__str__", "account", "session", "status", "reason", "tokens", "created_at")
    list_filter = ("status", "unattended", "created_at")
    inlines = (ToolCallInline,)
    fieldsets = (
        (None, {"fields": ("account", "session", "unattended", "status", "reason", "detail")}),
        ("Time", {"fields": ("created_at", "ended_at", "seconds_worked")}),
        (
            "Usage",
            {
                "fields": (
                    "model_calls",
                    "calls_made",
                    "had_errors",
                    "tokens",
                    "cost",
                    "unpriced_tokens",
                ),
            },
        ),
        ("Instructions", {"classes": ["collapse"], "fields": ("instructions",)}),
        ("Queue", {"classes": ["collapse"], "fields": ("due_at", "holder", "retries", "crashes")}),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return super().get_queryset(request).select_related("session").defer("instructions")
