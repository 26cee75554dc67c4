"""A synchronous MCP client. The SDK's own runs on an event loop in a thread beside the caller."""

import logging
import math
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import Any, TextIO

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client import MCPMessage, SendNext
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, RequestTimeoutError
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR
from pydantic import SecretStr

from agents.drivers import pinned
from agents.drivers.configs import McpServer, McpStdioServer
from agents.drivers.mcp_tools import RemoteTool, describe, for_sdk, render
from agents.network.addresses import PrivateAddress, UnknownHost
from agents.text import clip, storable
from agents.tools import Arguments, OutcomeUnknown, Result, ToolError, Unreachable

CONNECT_SECONDS = 20
CLOSE_SECONDS = 3
MAX_TOOLS = 500
MAX_INSTRUCTIONS_LENGTH = 2000

_WANTS_OAUTH = (
    "It wants an OAuth sign-in, which navi does not support. If the service also issues API "
    "tokens, give a valid one in an Authorization header."
)
_REFUSES_CREDENTIALS = "It wants credentials, or refuses those in the connection's headers."
_OLD_TRANSPORT = (
    "This looks like the address of the old HTTP+SSE transport. navi speaks streamable HTTP, "
    "whose address usually ends in /mcp."
)
_NO_ENDPOINT = "No streamable HTTP endpoint is at this URL. Its address usually ends in /mcp."

# These log URLs and whatever a server prints, and either may hold a credential.
logging.getLogger("httpx2").setLevel(logging.WARNING)
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


class _SessionExpired(ToolError):
    """The server does not know the session: it was restarted, or the session was idle too long."""


@contextmanager
def connect(
    server: McpServer, *, allow_private: bool, timeout: float = CONNECT_SECONDS
) -> Iterator["McpClient"]:
    """Connect and list the tools within `timeout`. Leaving the block ends a stdio server.

    Without `allow_private`, private addresses are refused, and so is starting a program.
    """
    with start_blocking_portal() as portal, tempfile.TemporaryFile("a+") as stderr:
        client = McpClient(server, portal, stderr, allow_private=allow_private, timeout=timeout)
        client.connect()
        try:
            yield client
        finally:
            client.close()


class McpClient:
    """A connected server, as `connect` yields it."""

    tools: list[RemoteTool]
    instructions: str
    """What the server says of using its tools. It is outside text."""

    def __init__(
        self,
        server: McpServer,
        portal: BlockingPortal,
        stderr: TextIO,
        *,
        allow_private: bool,
        timeout: float,
    ) -> None:
        self._server = server
        self._portal = portal
        self._stderr = stderr
        self._allow_private = allow_private
        self._timeout = timeout
        self._stack = ExitStack()
        self._listed: dict[str, RemoteTool] = {}
        self._response: httpx2.Response | None = None
        self._is_connected = False

    def connect(self) -> None:
        """Start a session, in place of any earlier one."""
        self.close()
        try:
            self._stack.enter_context(self._portal.wrap_async_context_manager(self._session()))
        except Exception as error:
            is_refusal = 400 <= self._http_status < 500 and self._http_status != 429
            failure = ToolError if is_refusal or _is_own_refusal(error) else Unreachable
            raise failure(f"Could not use the MCP server. {self._explain(error)}") from None
        self._is_connected = True

    def close(self) -> None:
        self._is_connected = False
        # The calls have had their answers, and an untidy goodbye changes none of them.
        with suppress(Exception):
            self._stack.close()
        self._response = None

    def call(self, name: str, arguments: Arguments) -> Result:
        """Call a tool by the server's name for it. A failure that it reports is a result."""
        try:
            return self._call_once(name, arguments)
        except _SessionExpired:
            # The server turned the call away unread, so sending it again cannot act twice.
            self.connect()
            return self._call_once(name, arguments)

    def _call_once(self, name: str, arguments: Arguments) -> Result:
        if not self._is_connected:
            self.connect()
        self._response = None
        try:
            return self._portal.call(self._call, name, arguments)
        except Exception as error:
            failure = self._kind_of(error)(f"The MCP call failed. {self._explain(error)}")
            if isinstance(error, MCPError) and error.code == CONNECTION_CLOSED:
                self.close()
            raise failure from None

    async def _call(self, name: str, arguments: Arguments) -> Result:
        with anyio.fail_after(self._server.time_limit):
            result = await self._client.call_tool(name, arguments)
        return Result(self._server.redact(render(result)), is_error=bool(result.is_error))

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[None]:
        with anyio.fail_after(self._timeout) as scope:
            async with AsyncExitStack() as stack:
                self._client = await self._open(stack)
                self.tools = await self._list_tools()
                instructions = self._server.redact(storable(self._client.instructions or ""))
                self.instructions = clip(instructions.strip(), MAX_INSTRUCTIONS_LENGTH)
                scope.deadline = math.inf
                yield
                scope.deadline = anyio.current_time() + CLOSE_SECONDS

    async def _open(self, stack: AsyncExitStack) -> Client:
        server = self._server
        if isinstance(server, McpStdioServer):
            if not self._allow_private:
                raise ToolError("Only an admin's connection may start a program.")
            program = StdioServerParameters(
                command=server.command, args=server.args, env=_revealed(server.env)
            )
            transport = stdio_client(program, errlog=self._stderr)
        else:
            http = httpx2.AsyncClient(
                transport=pinned.transport(server.url, allow_private=self._allow_private),
                headers=_revealed(server.headers),
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                event_hooks={"response": [self._note_response]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                server.url, http_client=http, keep_open_on_network_error=True
            )
        # Checking a result against its schema could only hide what a tool has already done.
        client = Client(
            transport, validate_tool_results=False, cache=None, middleware=[self._read_listing]
        )
        return await stack.enter_async_context(client)

    async def _list_tools(self) -> list[RemoteTool]:
        self._listed = {}
        accepted: set[str] = set()
        cursor = None
        while True:
            page = await self._client.list_tools(cursor=cursor)
            accepted |= {tool.name for tool in page.tools}
            if not (cursor := page.next_cursor):
                break
        return [
            tool if name in accepted else replace(tool, flaw="Its x-mcp-header is not valid.")
            for name, tool in self._listed.items()
        ]

    async def _read_listing(self, message: MCPMessage, send: SendNext) -> dict[str, Any]:
        """Reads a page of tools before the SDK does, so that no flawed tool hides the others."""
        answer = await send(message)
        if message.method != "tools/list" or not isinstance(listed := answer.get("tools"), list):
            return answer
        if len(self._listed) + len(listed) > MAX_TOOLS:
            raise ToolError(f"It offers more than {MAX_TOOLS} tools.")
        named = [t for t in listed if isinstance(t, dict) and isinstance(t.get("name"), str)]
        self._listed |= {tool["name"]: describe(tool) for tool in named}
        return answer | {"tools": [for_sdk(tool) for tool in named]}

    async def _note_response(self, response: httpx2.Response) -> None:
        # The SDK's errors leave the status out, and a 401 is what an owner most needs to see.
        if response.request.method == "POST":
            self._response = response

    @property
    def _http_status(self) -> int:
        return self._response.status_code if self._response else 0

    def _kind_of(self, error: Exception) -> type[ToolError]:
        """Whether a failed call was never taken, was refused, or may have been made."""
        status = self._http_status
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return Unreachable
        if status == 429:
            return Unreachable
        in_session = self._response and "Mcp-Session-Id" in self._response.request.headers
        # The specification asks for a 404. Servers built on its reference code send a 400.
        if in_session and (status == 404 or (status == 400 and "session" in str(error).lower())):
            return _SessionExpired
        if status >= 400:
            return ToolError if status < 500 else OutcomeUnknown
        was_answered = (
            isinstance(error, MCPError)
            and not isinstance(error, RequestTimeoutError)
            and error.code not in (CONNECTION_CLOSED, PARSE_ERROR)
        )
        return ToolError if was_answered else OutcomeUnknown

    def _explain(self, error: BaseException) -> str:
        error = _innermost(error)
        if isinstance(error, TimeoutError):
            cause = "It did not answer in time."
        elif isinstance(error, ToolError | PrivateAddress):
            cause = str(error)
        elif isinstance(error.__cause__, httpx2.ConnectError):
            cause = f"It could not be reached: {error.__cause__}"
        elif isinstance(error.__cause__, httpx2.ReadError):
            cause = f"The connection broke off. {error.__cause__}"
        elif self._http_status >= 400:
            cause = f"It answered HTTP {self._http_status}: {self._advice() or error}"
        else:
            cause = str(error) or type(error).__name__
        explanation = clip(self._server.redact(cause), 500)
        if printed := self._last_printed():
            explanation += f"\nIts last output:\n{printed}"
        return storable(explanation)

    def _advice(self) -> str:
        """What the last HTTP status means for the connection's owner."""
        assert self._response
        if self._http_status == 401:
            challenge = self._response.headers.get("WWW-Authenticate", "").lower()
            wants_oauth = "resource_metadata" in challenge or "oauth" in challenge
            return _WANTS_OAUTH if wants_oauth else _REFUSES_CREDENTIALS
        if self._http_status in (404, 405) and not self._is_connected:
            is_old = self._response.url.path.rstrip("/").endswith("/sse")
            return _OLD_TRANSPORT if is_old else _NO_ENDPOINT
        return ""

    def _last_printed(self) -> str:
        descriptor = self._stderr.fileno()
        # Far more is read than shown, so that a credential is hidden before it is cut in two.
        tail = os.pread(descriptor, 20_000, max(os.fstat(descriptor).st_size - 20_000, 0))
        return self._server.redact(tail.decode(errors="replace")).strip()[-500:]


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _is_own_refusal(error: Exception) -> bool:
    """navi would not use the server, so trying again later cannot help."""
    cause = _innermost(error)
    return isinstance(cause, ToolError | PrivateAddress) and not isinstance(cause, UnknownHost)


def _revealed(secrets: dict[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}
