"""settings/data: taking everything out, and erasing an event or whatever has some words."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from sessions_app.errors import Refusal
from sessions_app.pages.access import UserRequest, refusal_as_message, show_refusal
from synapse_app import export
from synapse_app.erasure import erasures
from synapse_app.erasure.erasures import Survey
from synapse_app.history import queries
from synapse_app.models import Delivery, Erasure

EVENTS_SHOWN = 20


class SearchForm(forms.Form):
    # It is posted, so that no log and no browser's history keeps the words.
    q = forms.CharField(
        label="Words to erase",
        max_length=queries.LONGEST,
        help_text='Such as "Anna Berg" OR anna@example.com. Without quotes, part of a word counts.',
        widget=forms.TextInput({"autocomplete": "off", "data-secret": True}),
    )


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def overview(request: UserRequest) -> HttpResponse:
    form, surveyed = SearchForm(request.POST or None), None
    if form.is_valid():
        try:
            surveyed = erasures.survey(workspace=request.workspace, q=form.cleaned_data["q"])
        except Refusal as refusal:
            show_refusal(form, refusal)
        if surveyed and _erase_if_confirmed(request, surveyed):
            return redirect("data")
    under_way = Erasure.objects.of(request.workspace).filter(is_wiped=False)
    context = {"form": form, "is_erasing": under_way.exists()} | _shown(surveyed)
    return render(request, "settings/data.html", context, status=400 if form.errors else 200)


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def erase_event(request: UserRequest, pk: int) -> HttpResponse:
    event = get_object_or_404(Delivery.objects.of(request.workspace).defer(*Delivery.BULKY), pk=pk)
    # It reads a lot, so it is not done for those who could not erase.
    may_erase = request.membership.is_owner
    surveyed = erasures.survey(workspace=request.workspace, ids=[pk]) if may_erase else None
    if surveyed and _erase_if_confirmed(request, surveyed):
        return redirect("activity")
    return render(request, "activity/erase.html", {"delivery": event} | _shown(surveyed))


@login_required
@require_POST
def download(request: UserRequest) -> HttpResponseBase:
    if "download" not in request.POST:
        return redirect("data")
    return export.response(request, request.workspace)


def _erase_if_confirmed(request: UserRequest, surveyed: Survey) -> bool:
    if fingerprint := request.POST.get("fingerprint"):
        with refusal_as_message(request):
            erasures.erase(surveyed, fingerprint=fingerprint)
            messages.success(request, "Erased. The audit trail has the counts.")
            return True
    return False


def _shown(surveyed: Survey | None) -> dict[str, object]:
    if surveyed is None:
        return {}
    events = Delivery.objects.defer(*Delivery.BULKY).order_by("-id")
    files = surveyed.workspace.files.select_related("attachment").order_by("-pk")
    newest = sorted(surveyed.plan.events)[-EVENTS_SHOWN:]
    return {
        "survey": surveyed,
        "events": events.filter(pk__in=newest),
        "more_events": len(surveyed.plan.events) - len(newest),
        "unsearched": files.filter(pk__in=surveyed.unsearched_files[-EVENTS_SHOWN:]),
        "more_unsearched": len(surveyed.unsearched_files[:-EVENTS_SHOWN]),
        "unfinished": events.filter(pk__in=surveyed.unfinished_events[:EVENTS_SHOWN]),
        "busy": surveyed.workspace.sessions.filter(pk__in=surveyed.busy_sessions[:EVENTS_SHOWN]),
    }


urlpatterns = [
    path("settings/data", overview, name="data"),
    path("settings/data/export", download, name="data-export"),
    path("activity/<int:pk>/erase", erase_event, name="receipt-erase"),
]
