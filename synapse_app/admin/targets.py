"""Targets. A secret can be set here, and only a generated one is ever shown, once."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from sessions_app.admin import display
from sessions_app.admin.access import OwnedAdmin, WorkspaceField, workspaces_open_to
from sessions_app.admin.writes import DeletesProperly, RefusableForm, ShowsRefusals, tell_owner
from sessions_app.errors import Refusal
from synapse_app import wire
from synapse_app.models import RefusedRequest, Target
from synapse_app.targets import targets

EDITABLE = ("token_ref", "scheme", "options", "is_active")
OWNERS_PAGE = "/app/settings/targets"


def _is_connected(target: Target) -> bool:
    """A bot's or a mailbox's target has its scheme and its secret from its connection."""
    return target.is_bot or target.is_polled


class SchemeFilter(admin.SimpleListFilter):
    title = parameter_name = "scheme"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, s.label) for name, s in wire.SOURCES.items() if name != wire.Clock.name]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Target]) -> QuerySet[Target]:
        return queryset.filter(scheme=self.value()) if self.value() else queryset


class TargetForm(RefusableForm):
    new_secret = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password", "class": "vTextField"}),
        help_text="Left empty, a new target gets a generated one and an old target keeps its own.",
    )
    generate = forms.BooleanField(required=False, label="Generate a new secret")
    keep_old = forms.BooleanField(required=False, label="Accept the old secret for 24 more hours")

    class Meta:
        labels = {"token_ref": "Name (token_ref)"}
        help_texts = {"options": "JSON. Only the hmac and bearer schemes have options."}
        widgets = {"options": forms.Textarea({"rows": 3})}

    def clean_options(self) -> dict[str, Any]:
        options = self.cleaned_data["options"] or {}
        if not isinstance(options, dict):
            raise forms.ValidationError("The options are a JSON object.")
        return options

    def clean_generate(self) -> bool:
        if self.cleaned_data["generate"] and self.cleaned_data.get("new_secret"):
            raise forms.ValidationError("Either type a secret or have one generated.")
        return bool(self.cleaned_data["generate"])

    def show(self, refusal: Refusal) -> None:
        if refusal.field == "secret":
            refusal.field = "new_secret"
        super().show(refusal)

    def describe_changes(self, *, secret_replaced: bool) -> list[str]:
        """What the saved form did, in words for the target's owner."""
        target = self.instance
        phrases = {
            "token_ref": f"renamed it to “{target}”",
            "scheme": f"set its scheme to {target.scheme}",
            "options": "edited its options",
            "is_active": "enabled it" if target.is_active else "disabled it, so it refuses events",
        }
        changes = [phrases[name] for name in EDITABLE if name in self.changed_data]
        if secret_replaced:
            old = "works for 24 more hours" if self.cleaned_data["keep_old"] else "no longer works"
            changes.append(f"replaced its secret, and the old one {old}")
        return changes


@admin.register(Target)
class TargetAdmin(ShowsRefusals, DeletesProperly, OwnedAdmin):
    offers = ("view", "add", "change", "delete")
    open_to_staff = True
    consequence = "its URL stops working and its secret is erased. Its events stay."
    form = TargetForm
    list_display = ("token_ref", "account", "scheme", "is_active", "created_at")
    list_filter = (SchemeFilter, "is_active")
    links_by = ("scheme",)
    search_fields = ("token_ref",)
    ordering = ("-created_at",)
    readonly_fields = ("account", "url", "refused", "created_at", "previous_valid_until")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Target]:
        return super().get_queryset(request).filter(deleted_at=None).exclude(scheme=wire.Clock.name)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return [(None, {"fields": ("workspace", *EDITABLE, "new_secret")})]
        editable = ("token_ref", "is_active") if _is_connected(obj) else EDITABLE
        webhook = () if obj.is_polled else ("url", "refused")
        fieldsets = [(None, {"fields": ("account", *editable, *webhook, "created_at")})]
        if _is_connected(obj) or not self.has_change_permission(request):
            return fieldsets
        rotating = ("previous_valid_until",) if len(obj.valid_secrets) > 1 else ()
        secret = ("new_secret", "generate", "keep_old", *rotating)
        return [*fieldsets, ("Secret", {"fields": secret})]

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return WorkspaceField(workspaces_open_to(request).order_by("name"))

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        # A mailbox's target comes with its connection, and the clock's is navi's own.
        senders = [(name, scheme.label) for name, scheme in wire.SCHEMES.items()]
        return super().formfield_for_choice_field(db_field, request, choices=senders, **kwargs)

    @admin.display(description="URL")
    def url(self, target: Target) -> str:
        return target.url

    @admin.display(description="refused requests")
    def refused(self, target: Target) -> str:
        if count := target.refusals.count():
            return display.list_link(
                f"{count} kept", "synapse_app_refusedrequest", target=target.pk
            )
        return "None"

    def save_model(self, request: HttpRequest, obj: Target, form: Any, change: bool) -> None:
        data = form.cleaned_data
        given = form.changed_data if change else data
        fields = {name: data[name] for name in EDITABLE if name in given}
        secret = "" if _is_connected(obj) else data["new_secret"]
        if not _is_connected(obj) and not secret and (data["generate"] or not change):
            secret = wire.SCHEMES[obj.scheme].new_secret()
            request.META["navi.generated_secret"] = secret
        if not change:
            obj.pk = targets.create(workspace=obj.workspace, secret=secret, **fields).pk
        elif secret and data["keep_old"]:
            targets.update(target=obj, **fields)
            targets.rotate(target=obj, secret=secret)
        else:
            targets.update(target=obj, secret=secret, **fields)
        if not change:
            deed = f"added the target “{obj}”"
        elif changes := form.describe_changes(secret_replaced=bool(secret)):
            deed = f"changed your target “{form.initial['token_ref']}”: {'; '.join(changes)}"
        else:
            return
        tell_owner(request, owner_id=obj.workspace_id, deed=deed, link=OWNERS_PAGE)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any) -> HttpResponse:
        return self._show_secret(request, obj) or super().response_add(request, obj, *args)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        return self._show_secret(request, obj) or super().response_change(request, obj)

    def _show_secret(self, request: HttpRequest, target: Target) -> HttpResponse | None:
        """On a page of its own, since a message would carry it in a cookie."""
        if not (secret := request.META.get("navi.generated_secret")):
            return None
        context = self.admin_site.each_context(request) | {
            "title": f"The secret of “{target}”",
            "opts": self.opts,
            "url": request.build_absolute_uri(target.url),
            "secret": secret,
            "hint": target.sender.hint,
        }
        return TemplateResponse(request, "admin/generated_secret.html", context)

    def delete_model(self, request: HttpRequest, obj: Target) -> None:
        deed = f"deleted your target “{obj}”"
        tell_owner(request, owner_id=obj.workspace_id, deed=deed, link=OWNERS_PAGE)
        super().delete_model(request, obj)

    def remove(self, obj: Target) -> None:
        targets.delete(target=obj)


@admin.register(RefusedRequest)
class RefusedRequestAdmin(OwnedAdmin):
    open_to_staff = True
    owner = "target__workspace"
    links_by = ("target",)
    list_display = fields = ("created_at", "account", "target", "cause", "detail")
    list_filter = ("created_at",)
    search_fields = ("target__token_ref",)
