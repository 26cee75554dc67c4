"""Accounts and rights. All of it takes a superuser, so that staff cannot raise their own."""

from typing import Any

from axes import admin as axes_admin
from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.http import HttpRequest

from sessions_app.accounts import removal
from sessions_app.admin.access import GuardedAdmin, OwnedAdmin, operator
from sessions_app.admin.writes import DeletesProperly
from sessions_app.models import ApiToken, DailyUsage, User

admin.site.unregister([Group, AccessAttempt, AccessFailureLog, AccessLog])


@admin.register(User)
class UserAdmin(DeletesProperly, GuardedAdmin, auth_admin.UserAdmin[User]):
    offers = ("view", "add", "change", "delete")
    consequence = "its runs are stopped, and its targets, events, sessions and connections go too."
    list_display = ("username", "role", "is_active", "is_staff", "is_superuser", "last_login")
    list_filter = ("role", "is_active", "is_staff", "is_superuser", "groups")
    readonly_fields = ("last_login", "date_joined")
    fieldsets = (
        (None, {"fields": ("username", "password", "email", "role", "is_active")}),
        ("This admin site", {"fields": ("is_staff", "is_superuser", "groups", "user_permissions")}),
        ("Dates", {"fields": readonly_fields}),
    )
    add_fieldsets = (
        (None, {"fields": ("username", "role", "usable_password", "password1", "password2")}),
    )

    # Nobody locks themselves out, so one superuser always remains.

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        own = ("is_active", "is_staff", "is_superuser") if obj == operator(request) else ()
        return (*self.readonly_fields, *own)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj != operator(request) and super().has_delete_permission(request, obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        lines, counts, _, protected = super().get_deleted_objects(objs, request)
        forbidden = {"your own account"} if operator(request) in objs else set()
        return lines, counts, forbidden, protected

    def remove(self, obj: User) -> None:
        removal.delete(user=obj)


@admin.register(Group)
class GroupAdmin(GuardedAdmin, auth_admin.GroupAdmin):
    offers = ("view", "add", "change", "delete")


@admin.register(AccessAttempt)
class FailedLoginAdmin(GuardedAdmin, axes_admin.AccessAttemptAdmin):
    """Deleting a row lifts its lock-out."""

    offers = ("view", "delete")


@admin.register(ApiToken)
class ApiTokenAdmin(OwnedAdmin):
    """Deleting a token revokes it."""

    owner = "user__workspace"
    offers = ("view", "delete")
    list_display = ("__str__", "account", "scopes", "expires_at", "last_used_at")
    fields = readonly_fields = (
        "account",
        "name",
        "prefix",
        "scopes",
        "only_in",
        "created_at",
        "expires_at",
        "last_used_at",
    )
    search_fields = ("name", "prefix")


@admin.register(DailyUsage)
class DailyUsageAdmin(OwnedAdmin):
    open_to_staff = True
    list_display = fields = ("day", "account", "calls", "tokens", "unattended_tokens", "cost")
    list_filter = ("day",)
    ordering = ("-day", "-tokens")
