"""The Activity page."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from sessions_app.models import Workspace
from sessions_app.pages.access import UserRequest
from sessions_app.providers import catalogue
from synapse_app.models import Reason, Status
from synapse_app.pages.activity import banners
from synapse_app.pages.activity.filters import SCAN_LENGTH, Filters

TARGETS_OFFERED = 50


@login_required
@require_safe
@vary_on_headers("HX-Request")
def activity(request: UserRequest) -> HttpResponse:
    filters = Filters(request.GET)
    context: dict[str, Any] = {
        "filters": filters,
        "scan_length": SCAN_LENGTH,
        "shown_at": timezone.now(),
    }
    if filters.is_valid():
        if filters.reads_all_history and request.htmx:
            return HttpResponse(status=204)  # too costly to repeat for each new event
        context["page"] = filters.page(request.workspace)
    status = 400 if filters.errors else 200
    if request.htmx:
        return render(request, "activity/list.html", context, status=status)
    context |= banners.context(request) | {"menus": _menus(request.workspace, filters.cleaned_data)}
    return render(request, "activity/page.html", context, status=status)


def _menus(workspace: Workspace, chosen: dict[str, Any]) -> list[dict[str, Any]]:
    names = workspace.targets.values_list("pk", "token_ref")
    targets = dict(names.filter(deleted_at=None).order_by("token_ref")[:TARGETS_OFFERED])
    if chosen.get("target"):  # each row links to its target, whether or not that is on offer
        targets |= dict(names.filter(pk=chosen["target"]))
    options = {
        "status": Status.choices,
        "reason": Reason.choices,
        "target": targets.items(),
        "profile": [(profile.id, profile.name) for profile in catalogue.reachable(workspace)],
    }
    return [
        {"name": name, "options": options[name], "chosen": chosen.get(name)} for name in options
    ]


urlpatterns = [path("activity", activity, name="activity")]
