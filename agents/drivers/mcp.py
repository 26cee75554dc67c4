"""A synchronous MCP client. The SDK's own runs on an event loop in a thread beside the caller."""

import logging
import math
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from typing import TextIO, cast

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, RequestTimeoutError
from mcp_types import CONNECTION_CLOSED, PARSE_ERROR
from pydantic import SecretStr

from agents.addresses import PrivateAddress, public_address
from agents.drivers.configs import McpServer, McpStdioServer
from agents.drivers.mcp_tools import RemoteTool, describe, render
from agents.text import clip, storable
from agents.tools import Arguments, OutcomeUnknown, Result, ToolError

CONNECT_SECONDS = 20
CLOSE_SECONDS = 3
MAX_TOOLS = 500
MAX_PUBLIC_ANSWER_BYTES = 10_000_000

# These log URLs and whatever a server prints, and either may hold a credential.
logging.getLogger("httpx2").setLevel(logging.WARNING)
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


@contextmanager
def connect(
    server: McpServer, *, allow_private: bool, timeout: float = CONNECT_SECONDS
) -> Iterator["McpClient"]:
    """Connect and list the tools within `timeout`. Leaving the block ends a stdio server.

    Without `allow_private`, private addresses are refused, and so is starting a program.
    """
    with start_blocking_portal() as portal, tempfile.TemporaryFile("a+") as stderr:
        client = McpClient(server, portal, stderr)
        stack = ExitStack()
        try:
            session = client._session(allow_private, timeout)
            stack.enter_context(portal.wrap_async_context_manager(session))
        except Exception as error:
            raise ToolError(f"Could not use the MCP server. {client._explain(error)}") from None
        try:
            yield client
        finally:
            # The calls have had their answers, and an untidy goodbye changes none of them.
            with suppress(Exception):
                stack.close()


class McpClient:
    """A connected server, as `connect` yields it."""

    tools: list[RemoteTool]

    def __init__(self, server: McpServer, portal: BlockingPortal, stderr: TextIO) -> None:
        self._server = server
        self._portal = portal
        self._stderr = stderr
        self._http_status = 0
        self._has_exited = False

    def call(self, name: str, arguments: Arguments) -> Result:
        """Call a tool by the server's name for it. A failure that it reports is a result."""
        if self._has_exited:
            raise ToolError("The MCP server has exited, so the call was not made.")
        self._http_status = 0
        try:
            return self._portal.call(self._call, name, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == CONNECTION_CLOSED:
                self._has_exited = isinstance(self._server, McpStdioServer)
            failure = ToolError if self._was_refused(error) else OutcomeUnknown
            raise failure(f"The MCP call failed. {self._explain(error)}") from None

    async def _call(self, name: str, arguments: Arguments) -> Result:
        with anyio.fail_after(self._server.time_limit):
            result = await self._client.call_tool(name, arguments)
        return Result(self._server.redact(render(result)), is_error=bool(result.is_error))

    @asynccontextmanager
    async def _session(self, allow_private: bool, timeout: float) -> AsyncIterator[None]:
        with anyio.fail_after(timeout) as scope:
            async with AsyncExitStack() as stack:
                self._client = await self._open(stack, allow_private)
                self.tools = await self._list_tools()
                scope.deadline = math.inf
                yield
                scope.deadline = anyio.current_time() + CLOSE_SECONDS

    async def _open(self, stack: AsyncExitStack, allow_private: bool) -> Client:
        server = self._server
        if isinstance(server, McpStdioServer):
            if not allow_private:
                raise ToolError("Only an admin's connection may start a program.")
            program = StdioServerParameters(
                command=server.command, args=server.args, env=_revealed(server.env)
            )
            transport = stdio_client(program, errlog=self._stderr)
        else:
            http = httpx2.AsyncClient(
                transport=httpx2.AsyncHTTPTransport() if allow_private else _Pinned(server.url),
                headers=_revealed(server.headers),
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                event_hooks={"response": [self._note_status]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                server.url, http_client=http, keep_open_on_network_error=True
            )
        # Checking a result against its schema could only hide what a tool has already done.
        client = Client(transport, validate_tool_results=False, cache=None)
        return await stack.enter_async_context(client)

    async def _list_tools(self) -> list[RemoteTool]:
        tools: dict[str, RemoteTool] = {}
        cursor = None
        while True:
            page = await self._client.list_tools(cursor=cursor)
            if len(tools) + len(page.tools) > MAX_TOOLS:
                raise ToolError(f"It offers more than {MAX_TOOLS} tools.")
            tools |= {tool.name: describe(tool) for tool in page.tools}
            if not (cursor := page.next_cursor):
                return list(tools.values())

    async def _note_status(self, response: httpx2.Response) -> None:
        # The SDK's errors leave the status out, and a 401 is what an owner most needs to see.
        if response.request.method == "POST":
            self._http_status = response.status_code

    def _was_refused(self, error: Exception) -> bool:
        """Whether the call is known to have failed, and not just to have gone unanswered."""
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return True
        if self._http_status >= 400:
            return self._http_status < 500
        return (
            isinstance(error, MCPError)
            and not isinstance(error, RequestTimeoutError)
            and error.code not in (CONNECTION_CLOSED, PARSE_ERROR)
        )

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            cause = "It did not answer in time."
        elif isinstance(error, ToolError | PrivateAddress):
            cause = str(error)
        elif isinstance(error.__cause__, httpx2.ConnectError):
            cause = f"It could not be reached: {error.__cause__}"
        elif isinstance(error.__cause__, httpx2.ReadError):
            cause = f"The connection broke off. {error.__cause__}"
        elif self._http_status >= 400:
            cause = f"It answered HTTP {self._http_status}: {error}"
        else:
            cause = str(error) or type(error).__name__
        explanation = clip(self._server.redact(cause), 500)
        if printed := self._last_printed():
            explanation += f"\nIts last output:\n{printed}"
        return storable(explanation)

    def _last_printed(self) -> str:
        descriptor = self._stderr.fileno()
        # Far more is read than shown, so that a credential is hidden before it is cut in two.
        tail = os.pread(descriptor, 20_000, max(os.fstat(descriptor).st_size - 20_000, 0))
        return self._server.redact(tail.decode(errors="replace")).strip()[-500:]


class _Pinned(httpx2.AsyncHTTPTransport):
    """Sends every request to the URL's checked address, while Host and TLS go by the name."""

    def __init__(self, url: str) -> None:
        self._address = public_address(url)
        super().__init__()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=self._address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
        )
        pinned.headers["Accept-Encoding"] = "identity"
        response = await super().handle_async_request(pinned)
        # Nothing is unpacked, or a small answer could grow far past the cap.
        response.headers.pop("Content-Encoding", None)
        response.stream = _Capped(cast(httpx2.AsyncByteStream, response.stream))
        return response


class _Capped(httpx2.AsyncByteStream):
    """Keeps a server that any user may add from filling the worker's memory."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_PUBLIC_ANSWER_BYTES:
                raise httpx2.ReadError(f"The answer is over {MAX_PUBLIC_ANSWER_BYTES} bytes.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _revealed(secrets: dict[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}
