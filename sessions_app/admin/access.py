"""Who may do what in the admin. A model permission counts only where a class here lets it."""

from typing import Any, cast

from django import forms
from django.contrib import admin
from django.contrib.auth import get_permission_codename
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from sessions_app.models import Role, User, Workspace
from sessions_app.pages.editing import EditForm


def operator(request: HttpRequest) -> User:
    return cast(User, request.user)


def workspaces_open_to(request: HttpRequest) -> QuerySet[Workspace]:
    """Staff reach regular workspaces only, and none with an admin or staff among its members."""
    if operator(request).is_superuser:
        return Workspace.objects.all()
    privileged = User.objects.filter(Q(role=Role.ADMIN) | Q(is_staff=True) | Q(is_superuser=True))
    return Workspace.objects.filter(role=Role.USER).exclude(memberships__user__in=privileged)


def label_of(workspace: Workspace) -> str:
    """Anyone can name a shared workspace after a person, so it goes with its slug."""
    return workspace.name if workspace.is_personal else f"{workspace} (/w/{workspace.slug})"


class WorkspaceField(forms.ModelChoiceField[Workspace]):
    def label_from_instance(self, obj: Workspace) -> str:
        return label_of(obj)


class GuardedAdmin(admin.ModelAdmin[Any]):
    offers: tuple[str, ...] = ("view",)
    """Which of view, add, change and delete exist at all, even for a superuser."""
    open_to_staff = False
    """Do model permissions count? If not, it takes a superuser."""

    # The app's pages show an object to its owner alone.
    view_on_site = False

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, *args, **kwargs)
        return type(form.__name__, (EditForm, form), {})

    def permits(self, request: HttpRequest, action: str) -> bool:
        user = operator(request)
        permission = f"{self.opts.app_label}.{get_permission_codename(action, self.opts)}"
        return (user.is_superuser or self.open_to_staff) and user.has_perm(permission)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.permits(request, "view") or self.permits(request, "change")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return "add" in self.offers and self.permits(request, "add")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "change" in self.offers and self.permits(request, "change")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "delete" in self.offers and self.permits(request, "delete")

    def has_operate_permission(self, request: HttpRequest) -> bool:
        """For actions, such as replay, on rows that nobody edits by hand."""
        return self.permits(request, "change")


class OwnedAdmin(GuardedAdmin):
    """Rows that belong to a workspace. Every view and action starts from this queryset."""

    owner = "workspace"
    links_by: tuple[str, ...] = ()
    """Foreign keys by which another page may link to a part of the list."""
    joins: tuple[str, ...] = ()
    """Relations that the list shows, besides the owner."""

    show_full_result_count = False
    list_per_page = 50

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        # Django ignores list_select_related once a queryset names any relation.
        rows = super().get_queryset(request).select_related(self.owner, *self.joins)
        if operator(request).is_superuser:
            return rows
        return rows.filter(**{f"{self.owner}__in": workspaces_open_to(request)})

    def get_search_fields(self, request: HttpRequest) -> list[str]:
        return [f"{self.owner}__name", *self.search_fields]

    def lookup_allowed(self, lookup: str, value: Any, request: HttpRequest) -> bool:
        # Django lets a URL filter on any column, which would spell out a hidden one by trial.
        offered = lookup.partition("__")[0] in (*self.list_filter, *self.links_by, "workspace")
        return offered and super().lookup_allowed(lookup, value, request)

    @admin.display(description="workspace")
    def account(self, row: Any) -> str:
        for step in self.owner.split("__"):
            row = getattr(row, step)
        return label_of(row)


class ReadOnlyInline(admin.StackedInline[Any, Any]):
    """A part of its parent's page, for whoever may see that page."""

    view_on_site = False

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
