"""Reads a failed request to an MCP server: what became of it, and what to tell the owner."""

from dataclasses import dataclass

import httpx2
from mcp.shared.exceptions import MCPError, RequestTimeoutError
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR

from agents.network.addresses import PrivateAddress, UnknownHost
from agents.tools import OutcomeUnknown, ToolError, Unauthorized, Unreachable

_WANTS_OAUTH = "It wants an OAuth sign-in: press Sign in."
_WANTS_SCOPES = "The sign-in does not cover this. Add the scope to oauth_scopes, and sign in again."
_REFUSES_CREDENTIALS = "It wants credentials, or refuses those in the connection's headers."
_OLD_TRANSPORT = (
    "This looks like the address of the old HTTP+SSE transport. navi speaks streamable HTTP, "
    "whose address usually ends in /mcp."
)
_NO_ENDPOINT = "No streamable HTTP endpoint is at this URL. Its address usually ends in /mcp."


class SessionOver(Unreachable):
    """The session ended before it took the call, so sending that in a new one cannot act twice."""


@dataclass
class Failure:
    error: BaseException
    response: httpx2.Response | None
    """The SDK's errors leave the status out, and a 401 is what an owner most needs to see."""

    def __post_init__(self) -> None:
        while isinstance(self.error, BaseExceptionGroup):
            self.error = self.error.exceptions[0]

    @property
    def status(self) -> int:
        return self.response.status_code if self.response else 0

    @property
    def ends_the_session(self) -> bool:
        """The server has died, hangs, or has forgotten the session."""
        is_closed = isinstance(self.error, MCPError) and self.error.code == CONNECTION_CLOSED
        return is_closed or isinstance(self.error, TimeoutError) or self.of_call() is SessionOver

    def of_connecting(self) -> type[ToolError]:
        """Whether trying again later could help."""
        if self.status == 401:
            return Unauthorized
        is_refusal = 400 <= self.status < 500 and self.status != 429
        is_own_refusal = isinstance(self.error, ToolError | PrivateAddress) and not isinstance(
            self.error, UnknownHost
        )
        return ToolError if is_refusal or is_own_refusal else Unreachable

    def of_call(self) -> type[ToolError]:
        """Whether the call was never taken, was refused, or may have been made."""
        error, status = self.error, self.status
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return Unreachable
        if status == 429:
            return Unreachable
        if status == 401:
            return Unauthorized
        in_session = self.response and "Mcp-Session-Id" in self.response.request.headers
        # The specification asks for a 404. Servers built on its reference code send a 400.
        if in_session and (status == 404 or (status == 400 and "session" in str(error).lower())):
            return SessionOver
        if status >= 400:
            return ToolError if status < 500 else OutcomeUnknown
        return ToolError if is_an_answer(error) else OutcomeUnknown

    def cause(self, *, while_connecting: bool) -> str:
        """It may quote the server, and so a credential."""
        error = self.error
        if isinstance(error, TimeoutError):
            return "It did not answer in time."
        if isinstance(error, ToolError | PrivateAddress):
            return str(error)
        if isinstance(error.__cause__, httpx2.ConnectError):
            return f"It could not be reached: {error.__cause__}"
        if isinstance(error.__cause__, httpx2.ReadError):
            return f"The connection broke off. {error.__cause__}"
        if self.status >= 400:
            return f"It answered HTTP {self.status}: {self._advice(while_connecting) or error}"
        return str(error) or type(error).__name__

    def _advice(self, while_connecting: bool) -> str:
        """What the HTTP status means for the connection's owner."""
        assert self.response
        challenge = self.response.headers.get("WWW-Authenticate", "").lower()
        if "insufficient_scope" in challenge:
            return _WANTS_SCOPES
        if self.status == 401:
            wants_oauth = "resource_metadata" in challenge or "oauth" in challenge
            return _WANTS_OAUTH if wants_oauth else _REFUSES_CREDENTIALS
        if self.status in (404, 405) and while_connecting:
            is_old = self.response.url.path.rstrip("/").endswith("/sse")
            return _OLD_TRANSPORT if is_old else _NO_ENDPOINT
        return ""


def is_an_answer(error: BaseException) -> bool:
    """The server itself said no, so it is alive."""
    return (
        isinstance(error, MCPError)
        and not isinstance(error, RequestTimeoutError)
        and error.code not in (CONNECTION_CLOSED, PARSE_ERROR)
    )
