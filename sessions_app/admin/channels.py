from django.contrib import admin
from django.http import HttpRequest

from sessions_app.admin.access import OwnedAdmin
from sessions_app.admin.writes import DeletesOneByOne
from sessions_app.models import Channel
from sessions_app.notifications import channels


@admin.register(Channel)
class ChannelAdmin(DeletesOneByOne, OwnedAdmin):
    """`config` holds the credentials, so no page shows any part of it."""

    owner = "user__workspace"
    offers = ("view", "delete")
    list_display = ("name", "account", "kind", "min_level", "is_confirmed", "problem")
    fields = (*list_display, "takes_answers")
    list_filter = ("kind",)

    def delete_model(self, request: HttpRequest, obj: Channel) -> None:
        channels.delete(channel=obj)
