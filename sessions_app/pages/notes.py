"""settings/notes: what every run reads, and what awaits the owner's acceptance."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from sessions_app.errors import Conflict, Refusal
from sessions_app.memory import notes
from sessions_app.pages.access import UserRequest, refusal_as_message, show_refusal
from sessions_app.pages.editing import EditForm
from sessions_app.pages.workspaces import for_responders


class NoteForm(EditForm, forms.Form):
    text = forms.CharField(
        label="Note",
        widget=forms.Textarea({"rows": 2}),
        help_text=f"One fact, in up to {notes.MAX_LENGTH} characters. Never a secret.",
    )


@for_responders
@login_required
def edit(request: UserRequest, pk: int | None = None) -> HttpResponse:
    """The list with a form for a new note, or the form for one of them."""
    own = notes.of(request.workspace)
    note = get_object_or_404(own, pk=pk) if pk else None
    form = NoteForm(request.POST or None, initial={"text": note.text if note else ""})
    if form.is_valid():
        try:
            if note:
                notes.update(note=note, by=request.user, **form.cleaned_data)
            else:
                notes.add(workspace=request.workspace, by=request.user, **form.cleaned_data)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, "The note is saved.")
            return redirect("notes")
    context = {
        "form": form,
        "editing": note,
        "notes": own.select_related("session", "replaces").order_by("accepted", "-id"),
        "deleted": notes.recently_deleted(request.workspace)[:20],
    }
    return render(request, "settings/notes.html", context, status=form.status)


@for_responders
@login_required
@require_POST
def act(request: UserRequest, pk: int, verb: str) -> HttpResponse:
    note = get_object_or_404(request.workspace.notes, pk=pk)
    with refusal_as_message(request):
        if request.POST.get("seen") != note.version:
            raise Conflict("The note has changed since this page showed it. Look again.")
        if verb == "accept":
            notes.update(note=note, accepted=True, by=request.user)
        elif verb == "delete":
            notes.delete(note=note)
        else:
            notes.undo(note=note)
    return redirect("notes")


urlpatterns = [
    path("settings/notes", edit, name="notes"),
    path("settings/notes/<int:pk>", edit, name="note"),
    *(
        path(f"settings/notes/<int:pk>/{verb}", act, {"verb": verb}, name=f"note-{verb}")
        for verb in ("accept", "delete", "undo")
    ),
]
