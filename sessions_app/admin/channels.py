from django.contrib import admin

from sessions_app.admin.access import OwnedAdmin
from sessions_app.models import Channel


@admin.register(Channel)
class ChannelAdmin(OwnedAdmin):
    """`config` holds the credentials, so no page shows any part of it."""

    owner = "user__workspace"
    offers = ("view", "delete")
    list_display = ("name", "account", "kind", "min_level", "is_confirmed", "problem")
    fields = (*list_display, "takes_answers")
    list_filter = ("kind",)
