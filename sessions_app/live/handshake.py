"""Who opened a socket, in which workspace, and from which page."""

from io import BytesIO
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends import db
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest

from sessions_app.accounts import accounts
from sessions_app.api.authentication import bearer_token
from sessions_app.errors import Forbidden
from sessions_app.models import ApiToken, Membership, User
from sessions_app.workspaces import access


# Django signs a login with the name of this class, so it has to be the same.
class SessionStore(db.SessionStore):
    def cycle_key(self) -> None:
        """After a change of SECRET_KEY Django wants a new cookie, which no socket can set."""


class Handshake:
    def __init__(self, scope: dict[str, Any]) -> None:
        scheme = "https" if scope.get("scheme") == "wss" else "http"
        self._request = ASGIRequest(scope | {"method": "GET", "scheme": scheme}, BytesIO())
        self._token = bearer_token(self._request.headers.get("Authorization", ""))
        self.credential = self._token or self._request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
        """The API token, or else the login cookie."""

    def membership(self) -> Membership | None:
        """Whom its credentials stand for now, and where. Raises Missing or Forbidden."""
        request, token = self._request, self._token
        origin = request.headers.get("Origin")
        # A browser sends its cookie whichever site asks, so only a token may come with no Origin.
        if not (token if origin is None else self._is_ours(origin)):
            return None
        # A browser cannot give a socket a header.
        slug = request.headers.get(access.HEADER) or request.GET.get("workspace", "")
        if token is not None:
            found = accounts.find_token(token)
            if found and ApiToken.Scope.READ not in found.scopes:
                raise Forbidden("This token may not read.", code="scope")
            return access.enter(found.user, slug, token=found) if found else None
        request.session = SessionStore(self.credential)
        user = auth.get_user(request)
        return access.enter(user, slug) if isinstance(user, User) else None

    def _is_ours(self, origin: str) -> bool:
        try:
            here = f"{self._request.scheme}://{self._request.get_host()}"
        except DisallowedHost:
            return False
        return origin.lower() in (here.lower(), *settings.CSRF_TRUSTED_ORIGINS)
