"""What is kept, and how much room it takes. A file goes with its event or its session."""

from django.contrib import admin
from django.template.defaultfilters import filesizeformat

from sessions_app.admin.access import OwnedAdmin
from sessions_app.models import File


@admin.register(File)
class FileAdmin(OwnedAdmin):
    list_display = ("name", "account", "media_type", "room", "kept", "created_at")
    list_filter = ("created_at",)
    search_fields = ("name", "media_type")
    search_help_text = "An account, a file's name or a media type."
    fields = ("account", "name", "media_type", "room", "problem", "path", "session", "created_at")

    @admin.display(description="size", ordering="size")
    def room(self, file: File) -> str:
        return filesizeformat(file.size)

    @admin.display(boolean=True)
    def kept(self, file: File) -> bool:
        return file.is_kept
