"""A user's settings, both instruction documents, and their history."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from agents.text import clip, unix_newlines
from sessions_app.accounts import usage
from sessions_app.admin import display
from sessions_app.admin.access import OwnedAdmin, operator
from sessions_app.admin.writes import RefusableForm, ShowsRefusals, tell_owner
from sessions_app.errors import Refusal
from sessions_app.templatetags.ui import money
from synapse_app import instructions
from synapse_app.limits import budget
from synapse_app.models import Doc, InstructionVersion, UserSettings
from synapse_app.pages.document_field import document_field
from synapse_app.preferences import user_settings

REACTIONS = (
    "reactions_enabled",
    "push_target",
    "completion_notify",
    "reaction_session_ttl_minutes",
    "when_busy",
)
LIMITS = (
    *("daily_token_budget", "daily_cost_budget", "token_ceiling"),
    *("loop_limit_runs", "loop_window_minutes"),
)


def _read_field(doc: Doc) -> str:
    return f"{doc.field}_read"


class SettingsForm(RefusableForm):
    reason = forms.CharField(
        required=False,
        max_length=instructions.MAX_REASON_LENGTH,
        widget=forms.TextInput({"class": "vLargeTextField"}),
        help_text="Why a document changes. The owner sees it, with your name.",
    )
    instructions = document_field(Doc.REACTION, {"class": "document"})
    dispatcher_instructions = document_field(Doc.DISPATCHER, {"class": "document"})
    instructions_read = forms.IntegerField(widget=forms.HiddenInput)
    dispatcher_instructions_read = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for doc in Doc:
            self.initial[_read_field(doc)] = self.instance.version_of(doc)
            # The page carries the text that was read, so that a conflict can be shown as a diff.
            self.fields[doc.field].show_hidden_initial = True

    def describe(self, name: str) -> str:
        """What a setting has become, in words for its owner."""
        value, label = self.cleaned_data[name], str(self[name].label).lower()
        if name == "reactions_enabled":
            return f"reactions are now {'on' if value else 'off'}"
        if value is None:
            return f"there is now no {label}"
        return f"{label} is now {value:,}" if isinstance(value, int) else f"{label} is now {value}"

    def show(self, refusal: Refusal) -> None:
        if refusal.code != "stale":
            return super().show(refusal)
        doc = next(doc for doc in Doc if doc.field == refusal.field)
        read = unix_newlines(self.data.get(self.add_initial_prefix(doc.field), ""))
        meanwhile = instructions.diff(read, self.instance.text_of(doc))
        self[doc.field].help_text = display.diff(meanwhile)
        # The editor has now seen the newer version, and may replace it knowingly.
        data: Any = self.data
        self.data = data = data.copy()
        data[_read_field(doc)] = self.instance.version_of(doc)
        message = (
            "This document has changed since you opened it, as shown under your text. "
            "Nothing was saved. Work that change in, and save again."
        )
        return self.add_error(doc.field, message)


@admin.register(UserSettings)
class UserSettingsAdmin(ShowsRefusals, OwnedAdmin):
    offers = ("view", "change")
    open_to_staff = True
    form = SettingsForm
    list_display = ("account", "reactions_enabled", "daily_token_budget", "token_ceiling")
    list_filter = ("reactions_enabled", "push_target")
    ordering = ("workspace__name",)
    readonly_fields = ("versions", "spent_today")

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        documents = [doc.field for doc in Doc]
        if self.has_change_permission(request):
            documents += ["reason", *map(_read_field, Doc)]
        return [
            ("Instructions", {"fields": (*documents, "versions")}),
            ("Reactions", {"fields": REACTIONS}),
            ("Limits", {"fields": ("spent_today", *LIMITS)}),
        ]

    def versions(self, settings: UserSettings) -> str:
        model = "synapse_app_instructionversion"
        return display.list_link(
            "Of both documents, with diffs", model, workspace=settings.workspace_id
        )

    def spent_today(self, settings: UserSettings) -> str:
        spent = usage.spent_today(settings.workspace)
        tokens = f"{spent.unattended_tokens:,} of {budget.allowance(settings):,} tokens"
        return f"{tokens}. Cost: {money(budget.cost_of(spent))}."

    def save_model(self, request: HttpRequest, obj: UserSettings, form: Any, change: bool) -> None:
        data = form.cleaned_data
        options = {name: data[name] for name in form.changed_data if name in REACTIONS + LIMITS}
        documents = {}
        for doc in Doc:
            if doc.field in form.changed_data:
                documents[doc.field] = data[doc.field]
                documents[f"{doc.field}_version"] = data[_read_field(doc)]
        user_settings.update(
            workspace=obj.workspace,
            editor=operator(request),
            reason=data["reason"],
            **options,
            **documents,
        )
        if options:
            deed = f"changed your settings: {'; '.join(map(form.describe, options))}"
            tell_owner(request, owner_id=obj.workspace_id, deed=deed, link="/app/settings")


@admin.register(InstructionVersion)
class InstructionVersionAdmin(OwnedAdmin):
    open_to_staff = True
    list_display = ("id", "account", "doc", "edited_by", "editor", "why", "created_at")
    list_display_links = ("id", "account")
    list_filter = ("doc", "edited_by", "created_at")
    search_fields = ("editor", "reason")
    fields = ("account", "doc", "edited_by", "editor", "reason", "created_at", "changes", "text")

    def get_queryset(self, request: HttpRequest) -> QuerySet[InstructionVersion]:
        return super().get_queryset(request).defer("content")

    @admin.display(description="reason")
    def why(self, version: InstructionVersion) -> str:
        return clip(version.reason, 80)

    def changes(self, version: InstructionVersion) -> str:
        history = InstructionVersion.objects.filter(workspace=version.workspace, doc=version.doc)
        if previous := history.filter(pk__lt=version.pk).first():
            return display.diff(instructions.diff(previous.content, version.content))
        return "This is the oldest version that is kept."

    def text(self, version: InstructionVersion) -> str:
        return display.block(version.content)
