"""Approvals, grants and shares are only shown here: only a member gives or answers one."""

from django.contrib import admin

from sessions_app.admin import display
from sessions_app.admin.access import OwnedAdmin
from sessions_app.models import Approval, Grant, Share


@admin.register(Approval)
class ApprovalAdmin(OwnedAdmin):
    list_display = ("id", "tool", "account", "status", "created_at", "decided_at")
    list_display_links = ("id", "tool")
    list_filter = ("status", "created_at")
    search_fields = ("tool",)
    fields = (
        *(
            "account",
            "session",
            "tool",
            "summary",
            "disclosure",
            "call_arguments",
            "before_editing",
            "changes",
            "note",
        ),
        *("is_repeat", "status", "created_at", "expires_at"),
        *("decided_at", "decided_by", "decided_via"),
    )

    @admin.display(description="arguments")
    def call_arguments(self, approval: Approval) -> str:
        return display.json_block(approval.arguments)

    def before_editing(self, approval: Approval) -> str:
        asked = approval.asked_arguments
        return self.get_empty_value_display() if asked is None else display.json_block(asked)

    def changes(self, approval: Approval) -> str:
        return display.diff(approval.diff) if approval.diff else self.get_empty_value_display()


@admin.register(Grant)
class GrantAdmin(OwnedAdmin):
    list_display = fields = ("tool", "account", "covers", "created_at")
    search_fields = ("tool",)

    def covers(self, grant: Grant) -> str:
        return grant.summary if grant.scope_digest else "Every call"


@admin.register(Share)
class ShareAdmin(OwnedAdmin):
    list_display = fields = ("source", "audience", "account", "created_by", "created_at")
    list_select_related = ("created_by",)
