"""settings/permissions: everything that runs without asking, and the way to take it back."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from sessions_app.connections import connections
from sessions_app.errors import Refusal
from sessions_app.models import Connection, Grant, Workspace
from sessions_app.pages.access import UserRequest
from synapse_app.preferences import permissions


def _exemptions(workspace: Workspace) -> list[tuple[Connection, list[str]]]:
    rows = []
    for connection in workspace.connections.exclude(kind=Connection.Kind.TELEGRAM).order_by("name"):
        config = connections.config_of(connection)
        rows.append((connection, [x for name in config.EXEMPTIONS for x in getattr(config, name)]))
    return rows


@login_required
def overview(request: UserRequest) -> HttpResponse:
    switches = permissions.switches(request.workspace)
    grants = list(request.workspace.grants.order_by("-id"))
    off = {g.tool: g for g in grants if g.tool in switches and not g.scope_digest}
    context = {
        "switches": [(tool, risk, off.get(tool)) for tool, risk in switches.items()],
        "grants": [grant for grant in grants if grant not in off.values()],
        "exemptions": _exemptions(request.workspace),
    }
    return render(request, "settings/permissions.html", context)


@login_required
@require_POST
def stop_asking(request: UserRequest, tool: str) -> HttpResponse:
    try:
        grant = permissions.stop_asking(workspace=request.workspace, tool=tool, by=request.user)
    except Refusal:
        raise Http404 from None
    messages.success(request, f"{grant.tool} no longer asks.")
    return redirect("permissions")


@login_required
@require_POST
def revoke(request: UserRequest, pk: int) -> HttpResponse:
    if request.workspace.grants.filter(pk=pk).delete()[0]:
        messages.success(request, "Revoked. navi will ask again.")
    elif Grant.objects.filter(pk=pk).exists():  # another user's
        raise Http404
    else:
        messages.info(request, "That had already been revoked.")
    return redirect("permissions")


urlpatterns = [
    path("settings/permissions", overview, name="permissions"),
    path("settings/permissions/tools/<slug:tool>", stop_asking, name="permission-stop-asking"),
    path("settings/permissions/<int:pk>/revoke", revoke, name="permission-revoke"),
]
