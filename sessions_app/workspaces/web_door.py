"""Tells the audit trail who is behind a request to a page, the admin or the API."""

from collections.abc import Callable
from functools import partial
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware

from sessions_app.workspaces import doors
from sessions_app.workspaces.doors import Door, Via


@sync_and_async_middleware
def middleware(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    def respond(request: HttpRequest) -> Any:
        with doors.described_by(partial(_door_of, request)):
            return get_response(request)

    async def respond_async(request: HttpRequest) -> Any:
        with doors.described_by(partial(_door_of, request)):
            return await get_response(request)

    return respond_async if iscoroutinefunction(get_response) else respond


def _door_of(request: HttpRequest) -> Door:
    actor = request.user.get_username()
    # Only DRF gives a request an `auth`: the token, or None for a browser's login.
    if hasattr(request, "auth"):
        return Door(Via.API, actor, str(request.auth or ""))
    return Door(Via.ADMIN if request.path.startswith("/admin/") else Via.APP, actor)
