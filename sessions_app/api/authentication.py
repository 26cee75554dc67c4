from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from sessions_app.accounts import accounts
from sessions_app.models import ApiToken, User


def bearer_token(authorization: str) -> str | None:
    """The token in an Authorization header, or None if the header is of another kind."""
    kind, _, token = authorization.strip().partition(" ")
    return token.strip() if kind.lower() == "bearer" else None


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        token = bearer_token(request.headers.get("Authorization", ""))
        if token is None:
            return None
        if found := accounts.find_token(token):
            return found.user, found
        raise AuthenticationFailed("The API token is not valid, or has expired.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {
            "type": "http",
            "scheme": "bearer",
            "description": "From the account page, or from `navi api_token NAME`.",
        }
