from django.contrib import admin

from sessions_app.admin.access import GuardedAdmin
from sessions_app.models import WorkerProcess


@admin.register(WorkerProcess)
class WorkerProcessAdmin(GuardedAdmin):
    list_display = ("name", "concurrency", "seen_at")
    ordering = ("-seen_at",)
