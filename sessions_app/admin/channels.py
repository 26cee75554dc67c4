from django.contrib import admin
from django.http import HttpRequest

from sessions_app.admin.access import OwnedAdmin, label_of
from sessions_app.admin.writes import DeletesOneByOne
from sessions_app.models import Channel
from sessions_app.notifications import channels


@admin.register(Channel)
class ChannelAdmin(DeletesOneByOne, OwnedAdmin):
    """`config` holds the credentials, so no page shows any part of it."""

    owner = "user__workspace"
    joins = ("workspace",)
    offers = ("view", "delete")
    list_display = ("name", "account", "kind", "min_level", "is_confirmed", "problem")
    fields = (*list_display, "takes_answers")
    list_filter = ("kind",)

    def get_search_fields(self, request: HttpRequest) -> list[str]:
        return [*super().get_search_fields(request), "workspace__name"]

    @admin.display(description="workspace")
    def account(self, row: Channel) -> str:
        return label_of(row.home)

    def delete_model(self, request: HttpRequest, obj: Channel) -> None:
        channels.delete(channel=obj)
