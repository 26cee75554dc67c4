"""settings/permissions: everything that runs without asking, and the way to take it back."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from sessions_app.connections import connections
from sessions_app.connections.audiences import Audiences
from sessions_app.consent import approvals
from sessions_app.errors import Refusal
from sessions_app.models import Connection, Grant, Share, Workspace
from sessions_app.pages.access import UserRequest, offer, refusal_as_message
from sessions_app.slack import config as slack
from sessions_app.trust import shares
from sessions_app.trust.names import Names
from sessions_app.trust.parties import MEMBERS, NOTES, Party
from synapse_app.preferences import permissions
from synapse_app.targets import targets


def _exemptions(workspace: Workspace) -> list[tuple[Connection, list[str]]]:
    rows = []
    for connection in workspace.connections.exclude(kind=Connection.Kind.TELEGRAM).order_by("name"):
        config = connections.config_of(connection)
        rows.append((connection, [x for name in config.EXEMPTIONS for x in getattr(config, name)]))
    return rows


class ShareForm(forms.Form):
    source = forms.ChoiceField(label="These words")
    audience = forms.ChoiceField(label="May reach")

    def __init__(self, names: Names) -> None:
        super().__init__()
        workspace = names.workspace
        answering = workspace.connections.filter(kind__in=connections.ANSWERING_KINDS)
        private = {Party.connection(each.pk): each.private for each in answering.order_by("name")}
        kinds = set(workspace.connections.values_list("kind", flat=True))
        answered = [t for t in targets.owned_by(workspace) if t.sender.answered_through in kinds]
        self.audiences = [
            *(party for party in private if not private[party]),
            *(Party.target(target.pk) for target in answered),
            *Audiences(workspace).outside_chats(),
            *filter(None, (slack.audience_of(each).place for each in workspace.channels.all())),
        ]
        sources = [MEMBERS, NOTES, *names.targets, *private]
        choose = ("", "Choose…")
        offer(self, "source", [choose, *((s, capfirst(names.sources([s]))) for s in sources)])
        offer(
            self,
            "audience",
            [choose, *((a, capfirst(names.audiences([a]))) for a in self.audiences)],
        )


@login_required
def overview(request: UserRequest) -> HttpResponse:
    switches = permissions.switches(request.workspace)
    grants = list(request.workspace.grants.order_by("-id"))
    off = {g.tool: g for g in grants if g.tool in switches and not g.scope_digest}
    names = Names(request.workspace)
    shared, form = request.workspace.shares.order_by("-id"), ShareForm(names)
    context = {
        "shares": [(share, shares.in_words(share, names)) for share in shared],
        "private": request.workspace.connections.filter(private=True).order_by("name"),
        "private_channels": [c for c in request.workspace.channels.all() if slack.of(c).private],
        "offered": form if form.audiences else None,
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
    if grant := request.workspace.grants.filter(pk=pk).first():
        approvals.revoke(grant=grant)
        messages.success(request, "Revoked. navi will ask again.")
    elif Grant.objects.filter(pk=pk).exists():  # another user's
        raise Http404
    else:
        messages.info(request, "That had already been revoked.")
    return redirect("permissions")


@login_required
@require_POST
def add_share(request: UserRequest) -> HttpResponse:
    chosen = {name: request.POST.get(name, "") for name in ShareForm.base_fields}
    with refusal_as_message(request):
        share = shares.add(workspace=request.workspace, by=request.user, **chosen)
        messages.success(request, shares.in_words(share, Names(request.workspace)))
    return redirect("permissions")


@login_required
@require_POST
def revoke_share(request: UserRequest, pk: int) -> HttpResponse:
    if share := request.workspace.shares.filter(pk=pk).first():
        shares.revoke(share=share)
        messages.success(request, "Revoked. navi will ask again.")
    elif Share.objects.filter(pk=pk).exists():  # another workspace's
        raise Http404
    else:
        messages.info(request, "That had already been revoked.")
    return redirect("permissions")


urlpatterns = [
    path("settings/permissions/shares", add_share, name="share-add"),
    path("settings/permissions/shares/<int:pk>/revoke", revoke_share, name="share-revoke"),
    path("settings/permissions", overview, name="permissions"),
    path("settings/permissions/tools/<slug:tool>", stop_asking, name="permission-stop-asking"),
    path("settings/permissions/<int:pk>/revoke", revoke, name="permission-revoke"),
]
