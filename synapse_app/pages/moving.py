"""The page on which an owner moves their personal set-up into a shared workspace."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from sessions_app.errors import Refusal
from sessions_app.pages.access import UserRequest, show_refusal, status_of_page
from sessions_app.pages.workspaces import shared_only
from synapse_app.moving import move, obstacles
from synapse_app.moving.parts import Choice


class MoveForm(forms.Form):
    notes = forms.BooleanField(
        label="Move my notes too",
        required=False,
        help_text="Every member can then read them, and the team’s agent uses them.",
    )
    history = forms.BooleanField(
        label="Move my history too",
        required=False,
        help_text="Every member can then read your past events, chats, notifications and pins, "
        "with any notes that they quote. Your follow-ups and reminders move only with it.",
    )


@login_required
@shared_only
def move_set_up(request: UserRequest) -> HttpResponse:
    form = MoveForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            move.move(by=request.membership, choice=Choice(**form.cleaned_data))
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, f"Your set-up is now in {request.workspace}.")
            return redirect("targets")
    context = {
        "form": form,
        "counts": move.count(by=request.membership, choice=Choice()),
        "takes_settings": obstacles.is_new(request.workspace),
    }
    return render(request, "teams/move.html", context, status=status_of_page(request, form))


urlpatterns = [path("settings/members/move", move_set_up, name="team-move")]
