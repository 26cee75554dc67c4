from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from sessions_app.admin import display
from sessions_app.admin.access import OwnedAdmin
from sessions_app.errors import Conflict
from synapse_app.models import OutboxEvent
from synapse_app.outbound import resend


@admin.register(OutboxEvent)
class OutboxEventAdmin(OwnedAdmin):
    open_to_staff = True
    list_display = ("__str__", "account", "status", "detail", "retries", "created_at")
    list_filter = ("status", "created_at")
    search_fields = ("dedup_key__exact",)
    actions = ("retry",)
    fields = (
        *("account", "subject", "action", "priority", "dedup_key", "content"),
        *("status", "detail", "created_at", "retries", "due_at"),
    )

    @admin.display(description="payload")
    def content(self, event: OutboxEvent) -> str:
        return display.json_block(event.payload)

    @admin.action(description="Retry the selected events that failed", permissions=["operate"])
    def retry(self, request: HttpRequest, events: QuerySet[OutboxEvent]) -> None:
        try:
            self.message_user(request, f"Queued again: {resend.failed(events=events)}.")
        except Conflict as refusal:
            self.message_user(request, str(refusal), messages.ERROR)
