"""Pinning the right routing of an event, from its receipt."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from sessions_app.errors import Refusal
from sessions_app.models import User
from sessions_app.pages.access import UserRequest, show_refusal
from sessions_app.providers import catalogue
from synapse_app.backtests import pins
from synapse_app.models import Delivery, Pin, Status

ACTIONS = [
    (Pin.Action.REACT, "React\nThe agent handles it."),
    (Pin.Action.NOTIFY, "Notify\nA rule sends me a message."),
    (Pin.Action.SKIP, "Skip\nNothing happens."),
]


class PinForm(forms.Form):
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

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        profiles = [(profile.id, profile.name) for profile in catalogue.reachable(user)]
        self.fields["profile_id"] = forms.ChoiceField(
            label="Profile", required=False, choices=[("", "Any"), *profiles]
        )


@login_required
def pin_event(request: UserRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery.objects.defer("body"), user=request.user, pk=pk)
    existing = request.user.pins.filter(delivery=delivery).values(*pins.EXPECTATION).first()
    data = request.POST if request.method == "POST" else None
    form = PinForm(data, user=request.user, initial=existing or _as_routed(delivery))
    if form.is_valid():
        try:
            pins.pin(delivery=delivery, **form.cleaned_data)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, "Pinned. Every backtest now checks this event.")
            return redirect("backtests")
    names = request.user.pins.exclude(session_key="").values_list("session_key", flat=True)
    context = {"form": form, "delivery": delivery, "existing": existing, "names": sorted({*names})}
    return render(request, "routing/pin.html", context, status=400 if form.errors else 200)


@login_required
@require_POST
def remove(request: UserRequest, pk: int) -> HttpResponse:
    pins.unpin(pin=get_object_or_404(request.user.pins, pk=pk))
    messages.success(request, "The pin is removed.")
    return redirect("backtests")


def _as_routed(delivery: Delivery) -> dict[str, str]:
    action = Pin.Action.REACT
    if delivery.status == Status.SKIPPED:
        action = Pin.Action.SKIP
    elif delivery.status == Status.FINISHED and not delivery.profile_id:
        action = Pin.Action.NOTIFY
    return {
        "action": action,
        "profile_id": delivery.profile_id,
        "session_key": delivery.session_key,
    }


urlpatterns = [
    path("activity/<int:pk>/pin", pin_event, name="pin-new"),
    path("settings/pins/<int:pk>/delete", remove, name="pin-delete"),
]
