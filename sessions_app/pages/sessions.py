"""The sessions screen: the list, one conversation, and what its owner does with it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import BigIntegerField, Exists, F, OuterRef, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from agents.folding import fold
from sessions_app.conversations import chat, conversations
from sessions_app.errors import Refusal
from sessions_app.files import uploads
from sessions_app.models import Run, Session
from sessions_app.pages import turns
from sessions_app.pages.access import UserRequest, status_of
from sessions_app.pages.workspaces import follows_a_move, for_responders
from sessions_app.providers import catalogue
from sessions_app.runs import lifecycle

LIST_STEP = 50
LONGEST_LIST = 1000
MOST_FILES_SHOWN = 100


class ListFilter(forms.Form):
    q = forms.CharField(required=False, max_length=Session.NAME_LENGTH)
    service = forms.BooleanField(required=False)
    current = forms.UUIDField(required=False)
    limit = forms.IntegerField(required=False, min_value=1, max_value=LONGEST_LIST)


class Position(forms.Form):
    at = forms.IntegerField(required=False, min_value=1, max_value=BigIntegerField.MAX_BIGINT - 1)


@login_required
@require_safe
def index(request: UserRequest) -> HttpResponse:
    return render(request, "sessions/screen.html", _sidebar(request))


@login_required
@require_safe
def session_list(request: UserRequest) -> HttpResponse:
    return render(request, "sessions/list.html", _sidebar(request))


@login_required
@require_safe
@follows_a_move(Session)
def detail(request: UserRequest, pk: UUID) -> HttpResponse:
    session = _own(request, pk)
    position = Position(request.GET)
    cause = position.cleaned_data["at"] if position.is_valid() else None
    tail = turns.tail(session)
    context = {
        "session": session,
        "tail": tail,
        "files": session.files.order_by("-pk")[:MOST_FILES_SHOWN] if session.has_files else (),
        "most_upload_bytes": uploads.MAX_TOTAL_BYTES,
        "too_much": uploads.TOO_MUCH,
        "cause": cause,
        "stretch": turns.around(session, cause, tail=tail) if cause else None,
        "profiles": catalogue.reachable(request.workspace),
        "profile": catalogue.find(request.workspace, session.profile_id),
    }
    return render(request, "sessions/screen.html", context | _sidebar(request, session))


@login_required
@require_safe
def earlier(request: UserRequest, pk: UUID, before: int) -> HttpResponse:
    session = _own(request, pk)
    context = {"session": session, "page": turns.page(session, before=before)}
    return render(request, "sessions/earlier.html", context)


@login_required
@require_safe
def between(request: UserRequest, pk: UUID, after: int, before: int) -> HttpResponse:
    session = _own(request, pk)
    context = {"session": session, "stretch": turns.between(session, after=after, before=before)}
    return render(request, "sessions/stretch.html", context)


@login_required
@require_safe
def later(request: UserRequest, pk: UUID, after: int) -> HttpResponse:
    session = _own(request, pk)
    context = {"session": session, "tail": turns.tail(session, after=after)}
    return render(request, "sessions/tail.html", context)


@for_responders
@login_required
@require_POST
def create(request: UserRequest) -> HttpResponse:
    return redirect(chat.create(workspace=request.workspace))


@for_responders
@login_required
@require_POST
def send(request: UserRequest, pk: UUID) -> HttpResponse:
    try:
        chat.send(
            session=_own(request, pk),
            by=request.user,
            content=request.POST.get("content", ""),
            attached=request.FILES.getlist("files"),
        )
    except Refusal as refusal:
        context = {"refusal": refusal}
        response = render(request, "sessions/refusal.html", context, status=status_of(refusal))
        return trigger_client_event(response, "navi:transcript")
    return trigger_client_event(HttpResponse(), "navi:sent")


@for_responders
@login_required
@require_POST
def stop(request: UserRequest, pk: UUID) -> HttpResponse:
    """A receipt names its run, so that an old tab stops no later one."""
    session = _own(request, pk)
    with conversations.lock(session):
        run = conversations.active_run(session)
        if run and request.POST.get("run") in (None, str(run.pk)):
            lifecycle.stop(session=session)
    return trigger_client_event(HttpResponse(status=204), "navi:transcript")


@for_responders
@login_required
@require_POST
def rename(request: UserRequest, pk: UUID) -> HttpResponse:
    session = _own(request, pk)
    if not (name := chat.session_name(request.POST.get("name", ""))):
        messages.error(request, "Not renamed: a name cannot be blank.")
    elif name != request.POST.get("old_name"):
        chat.rename(session=session, name=name)
    return redirect(session)


@for_responders
@login_required
@require_POST
def set_profile(request: UserRequest, pk: UUID) -> HttpResponse:
    session = _own(request, pk)
    was_usable = catalogue.find(request.workspace, session.profile_id)
    try:
        chat.set_profile(session=session, profile_id=request.POST.get("profile_id", ""))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return HttpResponseClientRefresh()
    return HttpResponse(status=204) if was_usable else HttpResponseClientRefresh()


@login_required
@require_POST
def delete(request: UserRequest, pk: UUID) -> HttpResponse:
    chat.delete(session=_own(request, pk))
    messages.success(request, "Session deleted.")
    return redirect("sessions")


def _own(request: UserRequest, pk: UUID) -> Session:
    return get_object_or_404(request.workspace.sessions, pk=pk)


def _sidebar(request: UserRequest, current: Session | None = None) -> dict[str, Any]:
    """The links of the list carry its filter, so that opening a session keeps it."""
    form = ListFilter(request.GET)
    form.is_valid()
    wanted = form.cleaned_data
    words, limit = wanted.get("q", ""), wanted.get("limit") or LIST_STEP
    service = wanted["service"] or bool(current and current.special)
    active = Run.objects.filter(session=OuterRef("pk"), ended_at=None)
    found = request.workspace.sessions.annotate(
        key=F("conversation__key"),
        is_working=Exists(active.filter(status=Run.Status.RUNNING)),
        is_waiting=Exists(active.filter(status=Run.Status.PARKED)),
    )
    if not service:
        found = found.filter(special=False)
    found = found.order_by("-last_active", "-created_at")
    if words:
        found = found.filter(pk__in=[*islice(_matching(found, words), limit + 1)])
    listed = list(found[: limit + 1])
    return {
        "sessions": listed[:limit],
        "has_more": len(listed) > limit,
        "next_limit": limit + LIST_STEP if limit < LONGEST_LIST else None,
        "limit": limit,
        "q": words,
        "service": service,
        "current_id": current.pk if current else wanted.get("current"),
    }


def _matching(sessions: QuerySet[Any], typed: str) -> Iterator[UUID]:
    """The ids of those that have every word. Neither database folds text as a search does."""
    words = fold(typed).split()
    for pk, *fields in sessions.values_list("pk", "name", "title", "about", "key").iterator():
        text = fold(" ".join(filter(None, fields)))
        if all(word in text for word in words):
            yield pk


urlpatterns = [
    path("sessions", index, name="sessions"),
    path("sessions/list", session_list, name="session-list"),
    path("sessions/new", create, name="session-new"),
    path("sessions/<uuid:pk>", detail, name="session"),
    path("sessions/<uuid:pk>/before/<int:before>", earlier, name="session-earlier"),
    path("sessions/<uuid:pk>/after/<int:after>", later, name="session-later"),
    path("sessions/<uuid:pk>/between/<int:after>/<int:before>", between, name="session-between"),
    path("sessions/<uuid:pk>/send", send, name="session-send"),
    path("sessions/<uuid:pk>/stop", stop, name="session-stop"),
    path("sessions/<uuid:pk>/rename", rename, name="session-rename"),
    path("sessions/<uuid:pk>/profile", set_profile, name="session-profile"),
    path("sessions/<uuid:pk>/delete", delete, name="session-delete"),
]
