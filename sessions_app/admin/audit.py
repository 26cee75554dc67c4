"""The audit trail is only shown here, even to a superuser."""

from django.contrib import admin

from sessions_app.admin.access import OwnedAdmin
from sessions_app.models import AuditEntry


@admin.register(AuditEntry)
class AuditEntryAdmin(OwnedAdmin):
    list_display = ("action", "subject", "actor", "via", "account", "created_at")
    fields = (*list_display, "credential", "details")
    list_filter = ("via", "action", "created_at")
    search_fields = ("actor", "subject")
