"""Notes are only shown here: nobody but their owner writes or accepts one."""

from django.contrib import admin

from sessions_app.admin.access import OwnedAdmin
from sessions_app.models import Note


@admin.register(Note)
class NoteAdmin(OwnedAdmin):
    list_display = ("__str__", "account", "origin", "accepted", "deleted_at")
    list_filter = ("origin", "accepted")
    fields = (
        "account",
        "text",
        "origin",
        "accepted",
        "by_agent",
        "session",
        "created_at",
        "deleted_at",
    )
