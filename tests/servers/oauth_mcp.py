"""An MCP server behind the SDK's own authorisation server, which Dovecot can also ask.

Its one person consents to everything. A refresh token works once, and a second use of it ends the
whole sign-in, as OAuth 2.1 advises.
"""

import secrets
import time
from contextlib import contextmanager

import anyio
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    ProviderTokenVerifier,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.servers.mcp_server import listening, sdk_server

SCOPE = "everything"


class Issuer:
    def __init__(self, url):
        self.url = url
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.spent = [], []
        """Every token that it gave out, and every refresh token that it was sent."""
        self.lifetime = 3600
        self.renewal_seconds = 0
        self.outage = None
        """A status with which the token endpoint answers."""

    def add_client(self, redirect_uri):
        """Registers one by hand, and returns the settings that name it."""
        self.clients["by-hand"] = OAuthClientInformationFull(
            client_id="by-hand",
            client_secret="by-hand-secret",
            redirect_uris=[redirect_uri],
            token_endpoint_auth_method="client_secret_post",
            grant_types=["authorization_code", "refresh_token"],
            scope=SCOPE,
        )
        return {"oauth_client_id": "by-hand", "oauth_client_secret": "by-hand-secret"}

    def revoke_all(self):
        self.access.clear()
        self.refresh.clear()

    # What the SDK asks of a provider

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=client.client_id,
            scopes=params.scopes or [SCOPE],
            expires_at=time.time() + 300,
            **params.model_dump(exclude={"state", "scopes"}),
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token in self.spent:
            self.revoke_all()
        self.spent.append(refresh_token)
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        await anyio.sleep(self.renewal_seconds)
        return self._issue(refresh_token)

    async def load_access_token(self, token):
        known = self.access.get(token)
        return known if known and known.expires_at > time.time() else None

    async def revoke_token(self, token):
        self.revoke_all()

    def _issue(self, grant):
        # As long as Microsoft's, which do not fit on the line of an SMTP command.
        access, refresh = secrets.token_hex(750), secrets.token_hex()
        terms = grant.model_dump(include={"client_id", "scopes", "resource"})
        expires_at = int(time.time()) + self.lifetime + 1
        self.access[access] = AccessToken(token=access, expires_at=expires_at, **terms)
        self.refresh[refresh] = RefreshToken(token=refresh, **terms)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)

    async def introspect(self, request):
        is_active = await self.load_access_token((await request.form())["token"])
        return JSONResponse({"active": bool(is_active), "username": "ann"})


@contextmanager
def oauth_mcp(*, registers=True):
    async def app(scope, receive, send):
        is_out = issuer.outage and scope.get("path") == "/token"
        await (Response(status_code=issuer.outage) if is_out else routes)(scope, receive, send)

    def build(port):
        nonlocal issuer, routes
        issuer = Issuer(f"http://127.0.0.1:{port}")
        routes = sdk_server().streamable_http_app(
            auth=AuthSettings(
                issuer_url=issuer.url,
                resource_server_url=f"{issuer.url}/mcp",
                validate_token_resource=True,
                required_scopes=[SCOPE],
                client_registration_options=ClientRegistrationOptions(enabled=registers),
                revocation_options=RevocationOptions(enabled=True),
            ),
            auth_server_provider=issuer,
            token_verifier=ProviderTokenVerifier(issuer),
            custom_starlette_routes=[Route("/introspect", issuer.introspect, methods=["POST"])],
        )
        return app

    issuer = routes = None
    with listening(build):
        yield issuer
