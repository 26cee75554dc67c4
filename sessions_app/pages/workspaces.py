"""Puts each page in the workspace that its address names, and holds its person to their role.

/w/SLUG/app/... is served by the views of /app/..., with /w/SLUG as Django's script prefix. So
`reverse`, `redirect` and `{% url %}` stay in the workspace, and no view has to pass a slug on.
"""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import clear_script_prefix, set_script_prefix
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from sessions_app.errors import Forbidden, Missing
from sessions_app.models import Membership
from sessions_app.pages.access import UserRequest
from sessions_app.workspaces import access

View = TypeVar("View", bound=Callable[..., Any])

_NAMED = re.compile(r"/w/(?P<slug>[^/]+)(?:(?P<page>/app/.*)|/app|/)?")


def for_responders(view: View) -> View:
    """Lets responders post to a view too. An unmarked view takes posts from owners alone."""
    vars(view)["role"] = Membership.Role.RESPONDER
    return view


def for_every_member(view: View) -> View:
    """For a view that changes only what is the person's own, such as their password."""
    vars(view)["role"] = Membership.Role.VIEWER
    return view


def shared_only(view: View) -> View:
    """In a personal workspace, it leads to the page that starts a team."""

    @wraps(view)
    def guarded(request: UserRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.workspace.is_personal:
            return redirect("team-new")
        return view(request, *args, **kwargs)

    return cast(View, guarded)


def follows_a_move(model: type[Model]) -> Callable[[View], View]:
    """Keeps a link to a row working after the row has moved into one of its reader's teams."""

    def decorate(view: View) -> View:
        @wraps(view)
        def following(request: UserRequest, pk: object) -> Any:
            try:
                return view(request, pk)
            except Http404:
                holder = model._default_manager.filter(pk=pk).values("workspace")
                teams = request.user.memberships.filter(workspace__person=None)
                member = teams.filter(workspace__in=holder).first()
                if not (member and request.workspace.is_personal):
                    raise
                return redirect(member.workspace.page_url(request.get_full_path_info()))

        return cast(View, following)

    return decorate


class WorkspaceMiddleware(MiddlewareMixin):
    def process_request(self, request: UserRequest) -> None:
        if named := _NAMED.fullmatch(request.path_info):
            request.path_info = named["page"] or "/app"
        elif not request.path_info.startswith("/app/"):
            return
        if not request.user.is_authenticated:
            return
        try:
            request.membership = access.enter(request.user, named["slug"] if named else "")
        except Missing:
            raise Http404 from None
        request.workspace = request.membership.workspace
        timezone.activate(request.workspace.zone)
        if named:
            set_script_prefix(f"/w/{request.workspace.slug}/")

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *args: Any) -> None:
        membership = getattr(request, "membership", None)
        if membership and request.method not in ("GET", "HEAD"):
            try:
                access.require(membership, getattr(view, "role", Membership.Role.OWNER))
            except Forbidden as refusal:
                raise PermissionDenied(str(refusal)) from None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        timezone.deactivate()
        clear_script_prefix()
        return response
