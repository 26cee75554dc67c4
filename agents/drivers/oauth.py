"""OAuth for an MCP server or a mailbox, by the steps of the MCP SDK's client. It stores nothing."""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import httpx2
from mcp.client.oauth import (
    Discovery,
    OAuthError,
    OAuthSteps,
    OAuthUnavailableError,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
)

from agents.drivers import oauth_providers, pinned
from agents.drivers.configs import Mailbox, McpHttpServer, SignsIn
from agents.network.addresses import PrivateAddress, UnknownHost
from agents.text import clip, storable
from agents.tools import OutcomeUnknown, ToolError, Unreachable

T = TypeVar("T")

STEP_SECONDS = 30

_NO_REGISTRATION = (
    "The service does not register clients by itself. Register one there with the redirect URI "
    "{}, and enter its id in this connection."
)
_NO_HTTPS = (
    "A sign-in needs HTTPS, at the service and at navi. Open navi at http://localhost, or set "
    "NAVI_PUBLIC_URL to an HTTPS address."
)

logging.getLogger("httpx2").setLevel(logging.WARNING)
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Started:
    url: str
    state: str
    pending: str = field(repr=False)
    """What `finish` needs. It holds the PKCE verifier."""


@dataclass(frozen=True)
class Issued:
    access_token: str = field(repr=False)
    issued_at: float
    expires_at: float | None
    renewal: str = field(repr=False)
    """What `renew` and `revoke` need."""
    can_renew: bool
    is_reusable: bool
    """The refresh token is known to work more than once."""


class Client:
    """It raises `Unreachable` for what may pass, `OutcomeUnknown` for a request that was sent and
    not answered, and `ToolError` for a refusal."""

    def __init__(self, config: SignsIn, *, allow_private: bool) -> None:
        assert isinstance(config, Mailbox | McpHttpServer)
        self._config = config
        self._allow_private = allow_private
        self._provider = oauth_providers.of(config) if isinstance(config, Mailbox) else None
        self._steps = OAuthSteps()
        self._transport: pinned.AnyHost | None = None

    def start(self, redirect_uri: str) -> Started:
        pending = self._run(self._start(redirect_uri))
        return Started(pending.url, pending.state, pending.model_dump_json())

    def finish(self, pending: str, callback_url: str) -> Issued:
        started = PendingAuthorization.model_validate_json(pending)
        context = self._context(started.client.issuer)
        tokens = self._run(self._steps.finish_authorization(context, started, callback_url))
        return self._issued(tokens, before=None)

    def renew(self, renewal: str) -> Issued:
        tokens = Tokens.model_validate_json(renewal)
        context = self._context(tokens.authorization_server.issuer)
        return self._issued(self._run(self._steps.refresh(context, tokens)), before=tokens)

    def revoke(self, renewal: str) -> bool:
        """False if the service offers no way to."""
        tokens = Tokens.model_validate_json(renewal)
        context = self._context(tokens.authorization_server.issuer)
        return self._run(self._steps.revoke(context, tokens))

    async def _start(self, redirect_uri: str) -> PendingAuthorization:
        discovery = await self._discover()
        context = self._context(discovery.authorization_server.issuer, redirect_uri=redirect_uri)
        scopes = await self._steps.select_scopes(context, discovery)
        client = await self._steps.get_client(context, discovery, scopes)
        return await self._steps.start_authorization(context, discovery, client, scopes)

    async def _discover(self) -> Discovery:
        context = self._context()
        if self._provider:
            fields = {"authorization_server": self._provider.metadata, "resource": ""}
            return Discovery.model_validate(fields)
        if isinstance(self._config, Mailbox):
            # A mail server publishes nothing, so its owner names the issuer.
            issuer = self._config.oauth_issuer
            named = replace(context.settings, issuer=issuer, resource=issuer)
            context = replace(context, settings=named)
        return await self._steps.discover(context)

    def _context(self, issuer: str = "", *, redirect_uri: str | None = None) -> StepContext:
        config, provider, client = self._config, self._provider, None
        if issuer and config.oauth_client_id:
            secret = config.oauth_client_secret.get_secret_value() or None
            client = RegisteredClient(
                issuer=issuer, client_id=config.oauth_client_id, client_secret=secret
            )
        settings = ServerSettings(
            client=client,
            scopes=config.oauth_scopes or (provider.scopes if provider else None),
            redirect_uri=redirect_uri,
            # Each connection has a URI of its own, so no issuer can be taken for another.
            allow_fixed_redirect_uri=True,
            allow_insecure_http=self._allow_private,
        )
        if isinstance(config, Mailbox):
            # Only MCP names its resource, and Microsoft refuses a request that does.
            asked = {"resource": None, "login_hint": config.username}
            settings = replace(
                settings,
                authorization_params=asked | (provider.parameters if provider else {}),
                token_params={"resource": None},
                assume_pkce_support=True,
            )
        return StepContext(
            server_url=config.oauth_issuer if isinstance(config, Mailbox) else config.url,
            settings=settings,
            client_name="navi",
            http_client_factory=self._http_client,
        )

    def _http_client(self) -> httpx2.AsyncClient:
        self._transport = pinned.AnyHost(allow_private=self._allow_private)
        return httpx2.AsyncClient(transport=self._transport)

    def _issued(self, tokens: Tokens, *, before: Tokens | None) -> Issued:
        is_kept = before is not None and before.refresh_token == tokens.refresh_token
        return Issued(
            tokens.access_token,
            tokens.issued_at,
            tokens.expires_at,
            # An id token is of no use to navi, and says who the person is.
            renewal=tokens.model_copy(update={"extra": {}}).model_dump_json(),
            can_renew=bool(tokens.refresh_token),
            is_reusable=is_kept or self._provider is not None,
        )

    def _run(self, step: Coroutine[Any, Any, T]) -> T:
        self._transport = None
        try:
            return asyncio.run(asyncio.wait_for(step, STEP_SECONDS))
        except UnknownHost as error:
            raise Unreachable(str(error)) from None
        except PrivateAddress as error:
            raise ToolError(f"{error} Only admins can reach one.") from None
        except TimeoutError:
            raise self._unanswered()("The sign-in service did not answer in time.") from None
        except PreRegistrationRequiredError as error:
            raise ToolError(_NO_REGISTRATION.format(error.redirect_uri)) from None
        except OAuthUnavailableError as error:
            failure = Unreachable if error.response else self._unanswered()
            raise failure(self._explain(error)) from None
        except OAuthError as error:
            raise ToolError(self._explain(error)) from None

    def _unanswered(self) -> type[ToolError]:
        return OutcomeUnknown if self._transport and self._transport.has_sent else Unreachable

    def _explain(self, error: OAuthError) -> str:
        """The service's own description is left out, since some quote the token in it."""
        if error.reason == "insecure_server_url":
            return _NO_HTTPS
        if error.reason == "access_denied":
            return "The sign-in was declined."
        # Any further sentence is advice to programmers.
        what = str(error).partition(". ")[0]
        return clip(storable(self._config.redact(what)), 300) + "."
