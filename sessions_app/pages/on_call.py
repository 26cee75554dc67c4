"""Who is on call, the rota's form, and what became of a page."""

from itertools import islice
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from sessions_app import cron_lines
from sessions_app.errors import Refusal
from sessions_app.models import Page
from sessions_app.on_call import acknowledgements, escalations, overrides, reachability, rota
from sessions_app.on_call.shifts import Roster
from sessions_app.pages.access import UserRequest, refusal_as_message, show_refusal, status_of_page
from sessions_app.pages.on_call_forms import OverrideForm, RotaForm
from sessions_app.pages.workspaces import for_responders

SHIFTS_SHOWN = 6
OPEN_SHOWN = 20
LISTS = ("notifications", "on-call")


@login_required
@require_safe
def overview(request: UserRequest) -> HttpResponse:
    template = "on_call/state.html" if request.htmx else "on_call/page.html"
    return render(request, template, _state(Roster(request.workspace)))


def _state(roster: Roster) -> dict[str, Any]:
    reachable = reachability.reachable(roster.workspace.pk, roster.responders)
    waiting = escalations.open_in(roster.workspace).select_related("notification").order_by("-id")
    steps = rota.describe(roster)["escalation"]
    return {
        "roster": roster,
        "shifts": [*islice(roster.shifts(), SHIFTS_SHOWN)] if roster.now or roster.next else [],
        "unreachable": [who for pk, who in roster.responders.items() if pk not in reachable],
        "others": [who for who in roster.responders.values() if who not in roster.people],
        "handover": roster.rota.handover and cron_lines.in_words(roster.rota.handover),
        "steps": [(step["after_seconds"] / 60, step["to"]) for step in steps],
        "overrides": sorted(roster.overrides, key=lambda override: override.starts_at),
        "waiting": waiting[:OPEN_SHOWN],
        "waiting_count": waiting.count(),
    }


@login_required
def edit_rota(request: UserRequest) -> HttpResponse:
    form = RotaForm(request.POST or None, roster=Roster(request.workspace))
    if form.is_valid():
        try:
            form.save()
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, "The rota is saved.")
            return redirect("on-call")
    return render(request, "on_call/rota.html", {"form": form}, status=form.status)


@for_responders
@login_required
def add_override(request: UserRequest) -> HttpResponse:
    workspace, member = request.workspace, request.membership
    form = OverrideForm(request.POST or None, roster=Roster(workspace), by=member)
    if form.is_valid():
        try:
            overrides.create(workspace=workspace, by=member, **form.cleaned_data)
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            messages.success(request, "The override is added.")
            return redirect("on-call")
    status = status_of_page(request, form)
    return render(request, "on_call/override.html", {"form": form}, status=status)


@for_responders
@login_required
@require_POST
def delete_override(request: UserRequest, pk: int) -> HttpResponse:
    override = get_object_or_404(request.workspace.overrides, pk=pk)
    with refusal_as_message(request):
        overrides.delete(override=override, by=request.membership)
        messages.success(request, "The override is deleted.")
    return redirect("on-call")


@login_required
@require_safe
def escalation(request: UserRequest, pk: int) -> HttpResponse:
    """Where a page on a phone leads."""
    notification = get_object_or_404(request.workspace.notifications, pk=pk)
    context = {
        "notification": notification,
        "pages": Page.objects.filter(escalation__notification=pk).select_related("user"),
    }
    template = "on_call/escalation_state.html" if request.htmx else "on_call/escalation.html"
    return render(request, template, context)


@for_responders
@login_required
@require_POST
def acknowledge(request: UserRequest, pk: int) -> HttpResponse:
    notification = get_object_or_404(request.workspace.notifications, pk=pk)
    with refusal_as_message(request):
        acknowledgements.acknowledge(notification=notification, by=request.membership)
        messages.success(request, "Acknowledged. Nobody else is woken.")
    back = request.POST.get("back", "")
    return redirect(back) if back in LISTS else redirect("escalation", pk)


urlpatterns = [
    path("on-call", overview, name="on-call"),
    path("on-call/rota", edit_rota, name="rota"),
    path("on-call/overrides/new", add_override, name="override-new"),
    path("on-call/overrides/<int:pk>/delete", delete_override, name="override-delete"),
    path("notifications/<int:pk>/escalation", escalation, name="escalation"),
    path("notifications/<int:pk>/acknowledge", acknowledge, name="notification-acknowledge"),
]
