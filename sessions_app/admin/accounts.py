"""Accounts and rights. All of it takes a superuser, so that staff cannot raise their own."""

from typing import Any

from axes import admin as axes_admin
from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.http import HttpRequest

from sessions_app.accounts import accounts, removal
from sessions_app.admin.access import GuardedAdmin, OwnedAdmin, operator
from sessions_app.admin.writes import DeletesOneByOne, DeletesProperly
from sessions_app.models import ApiToken, DailyUsage, User
from sessions_app.workspaces import audit, members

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
        lines, counts, *_ = super().get_deleted_objects(objs, request)
        protected = [
            f"{workspace} would have no owner. Give it another one first, or delete it."
            for workspace in members.ownerless_without(objs)
        ]
        forbidden = {"your own account"} if operator(request) in objs else set()
        return lines, counts, forbidden, protected

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not change:
            audit.record_for_person(obj, "account.created", obj, role=obj.role)
        elif form.changes:
            audit.record_for_person(obj, "account.changed", obj, fields=sorted(form.changes))

    def remove(self, obj: User) -> None:
        removal.delete(user=obj)


@admin.register(Group)
class GroupAdmin(GuardedAdmin, auth_admin.GroupAdmin):
    offers = ("view", "add", "change", "delete")

    def save_model(self, request: HttpRequest, obj: Group, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not change or form.changes:
            audit.record_for_actor("group.changed" if change else "group.created", obj)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for group in queryset:
            audit.record_for_actor("group.deleted", group)
        return super().log_deletions(request, queryset)


@admin.register(AccessAttempt)
class FailedLoginAdmin(GuardedAdmin, axes_admin.AccessAttemptAdmin):
    """Deleting a row lifts its lock-out."""

    offers = ("view", "delete")

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for user in User.objects.filter(folded_name__in=[each.username for each in queryset]):
            audit.record(user.workspace, "account.unlocked", user)
        return super().log_deletions(request, queryset)


@admin.register(ApiToken)
class ApiTokenAdmin(DeletesOneByOne, OwnedAdmin):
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

    def delete_model(self, request: HttpRequest, obj: ApiToken) -> None:
        accounts.revoke_token(token=obj)


@admin.register(DailyUsage)
class DailyUsageAdmin(OwnedAdmin):
    open_to_staff = True
    list_display = fields = (
        *("day", "account", "calls", "tokens", "unattended_tokens"),
        *("cost", "unattended_cost", "unpriced_tokens"),
    )
    list_filter = ("day",)
    ordering = ("-day", "-tokens")
