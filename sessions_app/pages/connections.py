"""settings/connections: the list, a form for each kind, and the test button."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST
from django_htmx.http import (
    HttpResponseClientRedirect,
    retarget,
    trigger_client_event,
)

from agents.drivers import request_patterns, ssh_patterns
from agents.drivers.configs import McpServer
from sessions_app.connections import checks, connections, sign_ins
from sessions_app.consent import previews
from sessions_app.errors import Forbidden, Refusal
from sessions_app.models import Connection
from sessions_app.pages.access import UserRequest, refusal_as_message, show_refusal
from sessions_app.pages.connection_forms import FORMS, ConnectionForm, HostKeyForm, SshForm
from sessions_app.trust import shares
from sessions_app.trust.parties import Party
from sessions_app.workspaces import chat_accounts


@login_required
def listing(request: UserRequest) -> HttpResponse:
    rows = [
        (
            each,
            connections.config_of(each).shown(),
            connections.may_use(request.workspace, each.kind),
            sign_ins.status_of(each),
        )
        for each in request.workspace.connections.select_related("authorization").order_by("name")
    ]
    return render(request, "connections/list.html", {"rows": rows})


@login_required
def new(request: UserRequest, kind: str) -> HttpResponse:
    if kind not in FORMS:
        raise Http404
    return _add(request, kind)


@login_required
def copy(request: UserRequest, pk: int) -> HttpResponse:
    original = owned(request, pk)
    if not FORMS[original.kind].is_copyable:
        return redirect("connection-new", original.kind)
    return _add(request, original.kind, like=original)


def _add(request: UserRequest, kind: str, like: Connection | None = None) -> HttpResponse:
    _require_kind(request, kind)
    form = FORMS[kind](request.POST or None, workspace=request.workspace, like=like)
    if form.is_valid():
        try:
            connection = connections.create(
                workspace=request.workspace, kind=kind, **form.as_arguments()
            )
        except Refusal as refusal:
            show_refusal(form, refusal)
        else:
            hears, party = form.cleaned_data.get("hears", ()), Party.connection(connection.pk)
            shares.add_all(connection.workspace_id, hears, party, by=request.user)
            return (_another_like if "another" in request.POST else saved)(request, connection)
    context = {"kind": Connection.Kind(kind), "like": like, "offers_another": form.is_copyable}
    return form_page(request, "connections/new.html", form, **context)


def _another_like(request: UserRequest, connection: Connection) -> HttpResponse:
    """Only the form is replaced, so the browser keeps the credentials that were typed into it."""
    url = reverse("connection-copy", args=[connection.pk])
    if not request.htmx:
        messages.success(request, f"Saved {connection}.")
        return redirect(url)
    form = FORMS[connection.kind](workspace=request.workspace, like=connection)
    form.fields["name"].widget.attrs["autofocus"] = True
    context = {"form": form, "action": url, "offers_another": True}
    response = render(request, "connections/form.html", context)
    response["HX-Reswap"] = "outerHTML show:window:top"
    toast = {"message": f"Saved {connection}. Now the next one.", "level": "success"}
    return trigger_client_event(response, "toast", toast)


@login_required
def detail(request: UserRequest, pk: int) -> HttpResponse:
    connection = owned(request, pk)
    form = FORMS[connection.kind](
        request.POST or None, workspace=request.workspace, connection=connection
    )
    if form.is_valid():
        try:
            connections.update(connection=connection, **form.as_arguments())
            return saved(request, connection)
        except Refusal as refusal:
            show_refusal(form, refusal)
    return form_page(
        request,
        "connections/detail.html",
        form,
        connection=connection,
        paired_id=connection.kind == Connection.Kind.TELEGRAM
        and chat_accounts.telegram_id_of(request.user, connection),
        source=connection.targets.filter(deleted_at=None).first(),
        usable=connections.may_use(request.workspace, connection.kind),
        sign_in=_sign_in(request, connection),
        tools=[{"name": name, "safe": True} for name in _safe_tools(connection)],
    )


@login_required
@require_POST
def test(request: UserRequest, pk: int) -> HttpResponse:
    connection = owned(request, pk)
    _require_kind(request, connection.kind)
    form = FORMS[connection.kind](request.POST, workspace=request.workspace, connection=connection)
    tried = _as_typed(form, connection) if "name" in request.POST else connection
    if tried is None:
        return _not_tested(request, form, connection)
    outcome = checks.check(connection=tried)
    is_saved = connections.config_of(tried) == connections.config_of(connection)
    context = {
        "connection": connection,
        "outcome": outcome,
        "sign_in": _sign_in(request, owned(request, pk)),
        "is_unsaved": not is_saved,
        # Marking a tool as safe changes the saved connection, which may be another server.
        "tools": outcome.tools if is_saved else [],
    }
    return render(request, "connections/outcome.html", context)


def _as_typed(form: ConnectionForm, connection: Connection) -> Connection | None:
    """The connection with the values of its form. If they will not do, the form says why."""
    if form.is_valid():
        try:
            return connections.edited(connection=connection, **form.as_arguments())
        except Refusal as refusal:
            show_refusal(form, refusal)
    return None


def _not_tested(request: UserRequest, form: ConnectionForm, connection: Connection) -> HttpResponse:
    """Answers with the form, so that each error is beside its field."""
    context = {
        "form": form,
        "connection": connection,
        "action": reverse("connection", args=[connection.pk]),
    }
    return retarget(
        render(request, "connections/not_tested.html", context, status=400), "#connection-form"
    )


@login_required
@require_POST
def mark_safe_tools(request: UserRequest, pk: int) -> HttpResponse:
    connection = owned(request, pk)
    # Only the boxes that were changed count, so an old tab makes no tool safe again.
    ticked, were_ticked = (set(request.POST.getlist(name)) for name in ("safe_tools", "was_safe"))
    safe = {*_safe_tools(connection)} - (were_ticked - ticked) | (ticked - were_ticked)
    try:
        connections.update(connection=connection, config={"safe_tools": sorted(safe)})
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("connection", pk)
    return saved(request, connection)


@login_required
@require_POST
def choose_offered_tools(request: UserRequest, pk: int) -> HttpResponse:
    connection = owned(request, pk)
    ticked, listed = (sorted(request.POST.getlist(name)) for name in ("offered_tools", "listed"))
    with refusal_as_message(request):
        connections.update(
            connection=connection, config={"offered_tools": None if ticked == listed else ticked}
        )
        return saved(request, connection)
    return redirect("connection", pk)


@login_required
@require_POST
def try_patterns(request: UserRequest, pk: int) -> HttpResponse:
    connection = owned(request, pk)
    context: dict[str, Any]
    try:
        context = {"past_calls": _past_calls(connection, request.POST)}
    except ValueError as error:
        context = {"refusal": error}
    return render(request, "approvals/past_calls.html", context)


def _past_calls(connection: Connection, typed: QueryDict) -> list[previews.PastCall]:
    if connection.kind == Connection.Kind.HTTP:
        lines = filter(str.strip, typed.get("safe_requests", "").splitlines())
        patterns = [*map(request_patterns.clean_pattern, lines)]
        return previews.of_requests(connection=connection, patterns=patterns)
    patterns = [*map(ssh_patterns.clean_pattern, SshForm.patterns_in(typed))]
    return previews.of_patterns(connection=connection, patterns=patterns)


@login_required
@require_POST
def fetch_host_key(request: UserRequest) -> HttpResponse:
    _require_kind(request, Connection.Kind.SSH)
    form = HostKeyForm(request.POST)
    context: dict[str, Any] = {"field": form["host_key"]}
    if not form.is_valid():
        context["problem"] = "Fill in the address and the port first."
    else:
        where = {name: form.cleaned_data[name] for name in ("address", "port")}
        try:
            shown = checks.fetch_host_key(workspace=request.workspace, **where)
            filled = HostKeyForm(initial={"host_key": shown.key})
            context = {"field": filled["host_key"], "fetched": shown.fingerprint}
        except Refusal as refusal:
            context["problem"] = str(refusal)
    return render(request, "connections/host_key.html", context)


@login_required
@require_POST
def delete(request: UserRequest, pk: int) -> HttpResponse:
    connection = owned(request, pk)
    connections.delete(connection=connection)
    messages.success(request, f"Deleted {connection}.")
    return redirect("connections")


def owned(request: UserRequest, pk: int) -> Connection:
    return get_object_or_404(request.workspace.connections, pk=pk)


def saved(request: UserRequest, connection: Connection) -> HttpResponse:
    messages.success(request, f"Saved {connection}.")
    url = reverse("connection", args=[connection.pk])
    return HttpResponseClientRedirect(url) if request.htmx else redirect(url)


def form_page(
    request: UserRequest, template: str, form: ConnectionForm, **context: Any
) -> HttpResponse:
    if request.htmx and form.is_bound:
        template = "connections/form.html"
    return render(request, template, {"form": form, **context}, status=form.status)


def _sign_in(request: UserRequest, connection: Connection) -> dict[str, str] | None:
    if not sign_ins.is_possible(connection):
        return None
    here = request.build_absolute_uri("/")
    return {
        "status": sign_ins.status_of(connection),
        "problem": sign_ins.problem_of(connection),
        "redirect_uri": sign_ins.redirect_uri(connection, opened_at=here),
    }


def _safe_tools(connection: Connection) -> list[str]:
    config = connections.config_of(connection)
    return config.safe_tools if isinstance(config, McpServer) else []


def _require_kind(request: UserRequest, kind: str) -> None:
    try:
        connections.require_kind(request.workspace, kind)
    except Forbidden as refusal:
        raise PermissionDenied(str(refusal)) from None


urlpatterns = [
    path("settings/connections", listing, name="connections"),
    path("settings/connections/new/<slug:kind>", new, name="connection-new"),
    path("settings/connections/host-key", fetch_host_key, name="connection-host-key"),
    path("settings/connections/<int:pk>", detail, name="connection"),
    path("settings/connections/<int:pk>/copy", copy, name="connection-copy"),
    path("settings/connections/<int:pk>/test", test, name="connection-test"),
    path("settings/connections/<int:pk>/safe-tools", mark_safe_tools, name="connection-safe-tools"),
    path(
        "settings/connections/<int:pk>/offered-tools",
        choose_offered_tools,
        name="connection-offered-tools",
    ),
    path("settings/connections/<int:pk>/patterns", try_patterns, name="connection-patterns"),
    path("settings/connections/<int:pk>/delete", delete, name="connection-delete"),
]
