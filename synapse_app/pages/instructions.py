"""The editors of both instruction documents, and their history."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from agents.text import unix_newlines
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Workspace
from sessions_app.pages.access import UserRequest, show_refusal, status_of_page
from synapse_app import instructions
from synapse_app.instructions import MAX_REASON_LENGTH
from synapse_app.models import Doc, InstructionVersion
from synapse_app.pages.document_field import document_field
from synapse_app.preferences import user_settings
from synapse_app.preferences.starters import STARTERS

VERSIONS_PER_PAGE = 20
EDITOR = {"class": "editor", "rows": 14}


class InstructionsForm(forms.Form):
    instructions = document_field(
        Doc.REACTION,
        EDITOR,
        help_text="What to do: which events deserve a reaction, what it should be, and what to "
        "leave alone. The agent follows this in every reaction.",
    )
    dispatcher_instructions = document_field(
        Doc.DISPATCHER,
        EDITOR,
        help_text="Where it goes: which profile takes which events, and which events are one "
        "conversation. Only the dispatcher reads this, so what to do does not belong here.",
    )
    instructions_version = forms.IntegerField(widget=forms.HiddenInput)
    dispatcher_instructions_version = forms.IntegerField(widget=forms.HiddenInput)
    reason = forms.CharField(
        label="Reason for the change",
        help_text="Optional. It is kept in the history.",
        required=False,
        max_length=MAX_REASON_LENGTH,
    )


class RestoreForm(forms.Form):
    based_on = forms.IntegerField()


@dataclass(frozen=True)
class Draft:
    """One document as it came back from the editor."""

    doc: Doc
    text: str
    based_on: int
    original: str

    @classmethod
    def of(cls, workspace: Workspace, doc: Doc, data: dict[str, Any]) -> "Draft":
        based_on = data[f"{doc.field}_version"]
        base = workspace.instruction_versions.filter(doc=doc, pk=based_on).first()
        return cls(doc, unix_newlines(data[doc.field]), based_on, base.content if base else "")

    @property
    def is_edited(self) -> bool:
        return self.text != self.original


@login_required
def edit(request: UserRequest) -> HttpResponse:
    workspace = request.workspace
    form = InstructionsForm(request.POST or None, initial=vars(user_settings.of(workspace)))
    if not form.is_valid():
        return _editors(request, form)
    drafts = [Draft.of(workspace, doc, form.cleaned_data) for doc in Doc]
    # A document that was left alone cannot conflict with somebody else's edit of it.
    untouched = [draft.doc.field for draft in drafts if not draft.is_edited]
    fields = {name: value for name, value in form.cleaned_data.items() if name not in untouched}
    try:
        user_settings.update(workspace=workspace, editor=request.user, **fields)
    except Conflict:
        return _conflict(request, drafts)
    except Refusal as refusal:
        show_refusal(form, refusal)
        return _editors(request, form)
    changed = any(draft.is_edited for draft in drafts)
    messages.success(request, "The instructions are saved." if changed else "Nothing has changed.")
    return redirect("instructions")


def _conflict(request: UserRequest, drafts: list[Draft]) -> HttpResponse:
    """Show what changed meanwhile. The drafts move onto it, so saving again is deliberate."""
    current = user_settings.of(request.workspace)
    data: QueryDict = request.POST.copy()
    changes = {}
    for draft in drafts:
        doc = draft.doc
        data[f"{doc.field}_version"] = str(current.version_of(doc))
        if not draft.is_edited:
            data[doc.field] = current.text_of(doc)
        elif draft.based_on != current.version_of(doc):
            changes[doc] = instructions.diff(draft.original, current.text_of(doc))
    return _editors(request, InstructionsForm(data), changes)


def _editors(
    request: UserRequest, form: InstructionsForm, conflicts: dict[Doc, str] | None = None
) -> HttpResponse:
    versions = request.workspace.instruction_versions.defer("content")
    editors = [
        {
            "doc": doc,
            "field": form[doc.field],
            "latest": versions.filter(doc=doc).first(),
            "conflict": (conflicts or {}).get(doc),
            "starters": [(starter, starter.text_of(doc)) for starter in STARTERS.values()],
        }
        for doc in Doc
    ]
    context = {"form": form, "editors": editors, "has_conflict": conflicts is not None}
    status = status_of_page(request, form) if conflicts is None else 409
    return render(request, "settings/instructions/edit.html", context, status=status)


@login_required
def history(request: UserRequest) -> HttpResponse:
    is_dispatcher = request.GET.get("doc", "").strip().lower() == Doc.DISPATCHER
    doc = Doc.DISPATCHER if is_dispatcher else Doc.REACTION
    versions = request.workspace.instruction_versions.filter(doc=doc)
    page = Paginator(versions, VERSIONS_PER_PAGE).get_page(request.GET.get("page"))
    shown = list(page)
    earlier = [*shown[1:], versions[page.end_index() :].first()]
    context = {
        "doc": doc,
        "docs": list(Doc),
        "page": page,
        "changes": [
            (version, before and instructions.diff(before.content, version.content))
            for version, before in zip(shown, earlier, strict=False)
        ],
        "current_id": user_settings.of(request.workspace).version_of(doc),
        "kept": instructions.VERSIONS_KEPT,
    }
    return render(request, "settings/instructions/history.html", context)


@login_required
@require_POST
def restore(request: UserRequest, pk: int) -> HttpResponse:
    version = get_object_or_404(InstructionVersion, workspace=request.workspace, pk=pk)
    form = RestoreForm(request.POST)
    based_on = form.cleaned_data["based_on"] if form.is_valid() else None
    try:
        restored = instructions.restore(version=version, editor=request.user, based_on=based_on)
    except Conflict:
        messages.error(request, "Nothing was restored: there is a newer edit, shown at the top.")
    else:
        outcome = "is restored" if restored else "is the same as the current text"
        messages.success(request, f"Version {version.pk} {outcome}.")
    return redirect(reverse("instructions-history", query={"doc": version.doc}))


urlpatterns = [
    path("settings/instructions", edit, name="instructions"),
    path("settings/instructions/history", history, name="instructions-history"),
    path("settings/instructions/history/<int:pk>/restore", restore, name="instructions-restore"),
]
