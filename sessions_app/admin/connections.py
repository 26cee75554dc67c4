from django.contrib import admin

from sessions_app.admin.access import OwnedAdmin
from sessions_app.admin.writes import DeletesProperly
from sessions_app.connections import connections, sign_ins
from sessions_app.models import Authorization, Connection


@admin.register(Connection)
class ConnectionAdmin(DeletesProperly, OwnedAdmin):
    """`config` holds the credentials, so no page shows any part of it."""

    offers = ("view", "delete")
    consequence = "its credentials are erased, and the agent loses its tools."
    list_display = fields = (
        "name",
        "account",
        "kind",
        "offered_to",
        "private",
        "sign_in",
        "created_at",
    )
    list_filter = ("kind",)
    joins = ("authorization",)
    search_fields = ("name",)

    @admin.display(description="profiles")
    def offered_to(self, connection: Connection) -> str:
        return ", ".join(connection.profiles)

    @admin.display(description="sign-in")
    def sign_in(self, connection: Connection) -> str:
        status = sign_ins.status_of(connection)
        return Authorization.Status(status).label if status else ""

    def remove(self, obj: Connection) -> None:
        connections.delete(connection=obj)
