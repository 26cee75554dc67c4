"""Replays, resumes or discards the events that are selected in the list."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from sessions_app.errors import Refusal
from sessions_app.models import Workspace
from sessions_app.pages.access import UserRequest
from sessions_app.pages.workspaces import for_responders
from synapse_app import replay
from synapse_app.limits import holds
from synapse_app.models import Delivery, Status
from synapse_app.pages.activity.filters import Filters

AT_ONCE = 500


class Selection(forms.Form):
    action = forms.ChoiceField(choices={name: name for name in ("replay", "resume", "discard")})
    every_page = forms.BooleanField(required=False)
    shown_at = forms.DateTimeField()

    def __init__(self, data: Any, *, workspace: Workspace) -> None:
        super().__init__(data)
        owned = Delivery.objects.filter(workspace=workspace).only("pk")
        self.fields["ids"] = forms.ModelMultipleChoiceField(owned, required=False)

    def suited(self) -> Q:
        """The events that the action applies to.

        One that has come or been replayed since the list was shown is left out, so that a second
        tap or a stale tab does nothing twice.
        """
        shown_at = self.cleaned_data["shown_at"]
        if self.cleaned_data["action"] == "replay":
            return Q(ended_at__lte=shown_at)
        return Q(status=Status.HELD, started_at__lte=shown_at)


@for_responders
@login_required
@require_POST
def act_on_selected(request: UserRequest) -> HttpResponse:
    filters, selection = Filters(request.GET), Selection(request.POST, workspace=request.workspace)
    try:
        if not (filters.is_valid() and selection.is_valid()):
            raise Refusal("Nothing was done: the list was out of date. Select the events again.")
        _act(request, filters, selection)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(reverse("activity") + filters.query)


def replay_and_tell(request: UserRequest, deliveries: QuerySet[Delivery]) -> None:
    tally = replay.replay_all(deliveries=deliveries, by=request.user)
    if tally.replayed or not tally.refused:
        messages.success(request, f"Replayed {events(tally.replayed)}.")
    if tally.refused:
        left = events(len(tally.refused))
        messages.warning(request, f"Left {left} to replay from the receipt: {tally.refused[0][1]}")


def events(count: int) -> str:
    return f"{count:,} event{pluralize(count)}"


def _act(request: UserRequest, filters: Filters, selection: Selection) -> None:
    chosen = selection.cleaned_data
    action = chosen["action"]
    selected = filters.matching(request.workspace) if chosen["every_page"] else chosen["ids"]
    suited = selected.filter(selection.suited()).order_by("id")
    count = suited.count()
    unsuited = selected.count() - count
    state = "ended" if action == "replay" else "held"
    rule = f"That is only for {state} events that have not changed since the list was shown."
    if not count:
        raise Refusal(f"Nothing to {action}. {rule}")

    oldest = Delivery.objects.filter(pk__in=list(suited.values_list("pk", flat=True)[:AT_ONCE]))
    if action == "replay":
        replay_and_tell(request, oldest)
    else:
        act, done = (
            (holds.resume, "Resumed") if action == "resume" else (holds.discard, "Discarded")
        )
        moved = act(workspace=request.workspace, only=oldest)
        messages.success(request, f"{done} {events(moved)}.")
    if count > AT_ONCE:
        messages.info(request, f"That was the oldest {AT_ONCE}, of {count:,}.")
    if unsuited:
        messages.info(request, f"Left out {events(unsuited)}. {rule}")


urlpatterns = [path("activity/selected", act_on_selected, name="activity-selected")]
