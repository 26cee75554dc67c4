"""Pinning or correcting the routing of an event, from its receipt."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Workspace
from sessions_app.pages.access import UserRequest, show_refusal
from sessions_app.pages.workspaces import for_responders
from sessions_app.providers import catalogue
from synapse_app import replay
from synapse_app.backtests import pins
from synapse_app.models import Delivery, Pin, Status
from synapse_app.pages.action_form import ActionForm
from synapse_app.routing import rules

ACTIONS = [
    (Pin.Action.REACT, "React\nThe agent handles it."),
    (Pin.Action.NOTIFY, "Notify\nA rule sends me a message."),
    (Pin.Action.SKIP, "Skip\nNothing happens."),
]


class PinForm(ActionForm):
    SHOWN_FOR = {
        **dict.fromkeys(["profile_id", "session_key", "stands_alone"], ("react",)),
        "teaches": ("react", "skip"),
    }
    BLANKS = {"stands_alone": False, "teaches": False}

    action = forms.ChoiceField(
        label="What should happen", choices=ACTIONS, widget=forms.RadioSelect
    )
    session_key = forms.CharField(
        label="Conversation",
        required=False,
        widget=forms.TextInput({"list": "conversations", "autocomplete": "off"}),
        help_text="Any name. Pins with the same name must share a conversation, and pins with "
        "different names must not. Leave it empty if that does not matter.",
    )
    stands_alone = forms.BooleanField(label="It must stand alone", required=False)
    teaches = forms.BooleanField(
        label="Teach the dispatcher",
        required=False,
        help_text="It gets this event, in short, as an example for similar ones.",
    )

    def __init__(self, *args: Any, workspace: Workspace, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        profiles = [(profile.id, profile.name) for profile in catalogue.reachable(workspace)]
        self.fields["profile_id"] = forms.ChoiceField(
            label="Profile", required=False, choices=[("", "Any"), *profiles]
        )


@for_responders
@login_required
def pin_event(request: UserRequest, pk: int, *, corrects: bool = False) -> HttpResponse:
    delivery = get_object_or_404(Delivery.objects.defer("body"), workspace=request.workspace, pk=pk)
    existing = request.workspace.pins.filter(delivery=delivery).values(*pins.FIELDS).first()
    data = request.POST if request.method == "POST" else None
    form = PinForm(data, workspace=request.workspace, initial=existing or _as_routed(delivery))
    form.is_stored = existing is not None
    if form.is_valid():
        try:
            _save(request, delivery, form.cleaned_data)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            return redirect(delivery if corrects else "backtests")
    names = request.workspace.pins.exclude(session_key="").values_list("session_key", flat=True)
    context = {
        "form": form,
        "delivery": delivery,
        "existing": existing,
        "names": sorted({*names}),
        "corrects": corrects,
        "tools_ran": corrects and replay.tools_ran(delivery),
        "rule": corrects and rules.first_match(request.workspace.rules.all(), delivery),
    }
    return render(request, "routing/pin.html", context, status=form.status)


def _save(request: UserRequest, delivery: Delivery, fields: dict[str, Any]) -> None:
    if "replay" in request.POST:
        # A stale tab must not replay the replay.
        if request.POST["replay"] != str(delivery.attempt):
            raise Conflict(
                "The event has been replayed since this page showed it.", code="replayed"
            )
        confirm = "confirm" in request.POST
        pin = pins.pin_and_replay(delivery=delivery, by=request.user, confirm=confirm, **fields)
        done = "Pinned and replayed."
    else:
        pin, done = pins.pin(delivery=delivery, by=request.user, **fields), "Pinned."
    use = "The dispatcher learns from it." if pin.teaches else "Every backtest checks this event."
    messages.success(request, f"{done} {use}")


@for_responders
@login_required
@require_POST
def teach(request: UserRequest, pk: int) -> HttpResponse:
    pin = get_object_or_404(request.workspace.pins, pk=pk)
    try:
        pins.update(pin=pin, teaches=request.POST.get("teaches") == "true")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect("backtests")


@for_responders
@login_required
@require_POST
def remove(request: UserRequest, pk: int) -> HttpResponse:
    pins.unpin(pin=get_object_or_404(request.workspace.pins, pk=pk))
    messages.success(request, "The pin is removed.")
    return redirect("backtests")


def _as_routed(delivery: Delivery) -> dict[str, Any]:
    action = Pin.Action.REACT
    if delivery.status == Status.SKIPPED:
        action = Pin.Action.SKIP
    elif delivery.status == Status.FINISHED and not delivery.profile_id:
        action = Pin.Action.NOTIFY
    return {
        "action": action,
        "profile_id": delivery.profile_id,
        "session_key": delivery.session_key,
        "teaches": True,
    }


urlpatterns = [
    path("activity/<int:pk>/pin", pin_event, name="pin-new"),
    path("activity/<int:pk>/correct", pin_event, {"corrects": True}, name="pin-correct"),
    path("settings/pins/<int:pk>/teach", teach, name="pin-teach"),
    path("settings/pins/<int:pk>/delete", remove, name="pin-delete"),
]
