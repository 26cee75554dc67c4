"""One session with an MCP server, which several threads may call at once.

The SDK's client runs on an event loop in a thread of the session's own. `mcp_pool` keeps sessions,
and replaces one that is over.
"""

import logging
import math
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client import MCPMessage, SendNext
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ToolListChangedNotification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import SecretStr

from agents.drivers import pinned
from agents.drivers.configs import McpHttpServer, McpServer, McpStdioServer
from agents.drivers.mcp_failures import Failure, SessionOver, is_an_answer
from agents.drivers.mcp_listing import Listing, RemoteTool
from agents.drivers.mcp_tools import describe, for_sdk, render
from agents.text import clip, storable
from agents.tools import Arguments, Result, ToolError, Unreachable

__all__ = ["Session", "SessionOver", "connect"]

CONNECT_SECONDS = 20
CLOSE_SECONDS = 3
SILENCE_SECONDS = 5
"""A program that has no call to work on, and does not answer for this long, hangs."""
LIST_AGAIN_SECONDS = 60
"""Many servers never announce a change of their tools."""
MAX_TOOLS = 500
MAX_INSTRUCTIONS_LENGTH = 2000
MAX_PRINTED_BYTES = 1_000_000

_TETHER = str(Path(__file__).with_name("tether.py"))

# These log URLs and whatever a server prints, and either may hold a credential.
logging.getLogger("httpx2").setLevel(logging.WARNING)
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


@dataclass
class _Exchange:
    server: McpServer | None = None
    """The settings whose headers it is sent with, if not the session's latest."""
    response: httpx2.Response | None = None


_exchange: ContextVar[_Exchange] = ContextVar("exchange")
"""The one at hand. The SDK sends each request in the context of its caller."""


@contextmanager
def connect(
    server: McpServer, *, allow_private: bool, timeout: float = CONNECT_SECONDS
) -> Iterator["Session"]:
    """Connect and list the tools within `timeout`. Leaving the block ends a stdio server.

    Without `allow_private`, private addresses are refused, and so is starting a program.
    """
    with start_blocking_portal() as portal, tempfile.TemporaryFile("a+") as stderr:
        session = Session(server, portal, stderr)
        stack = ExitStack()
        stack.enter_context(portal.wrap_async_context_manager(session.open(allow_private, timeout)))
        try:
            yield session
        finally:
            # The calls have had their answers, and an untidy goodbye changes none of them.
            with suppress(Exception):
                stack.close()


class Session:
    """A connected server, as `connect` yields it."""

    listing: Listing

    def __init__(self, server: McpServer, portal: BlockingPortal, stderr: TextIO) -> None:
        self.is_over = False
        """The server has died or hangs. Calls under way may yet get their answers."""
        self._server = server
        self._portal = portal
        self._stderr = stderr
        self._listed: dict[str, RemoteTool] = {}
        self._changes = 0
        """How often the tools may have changed."""
        self._changes_listed = 0
        self._listed_at = 0.0
        self._calls = 0
        self._turn = anyio.Lock()
        self._reading_list = anyio.Lock()

    def call(self, name: str, arguments: Arguments, server: McpServer | None = None) -> Result:
        """Call a tool by the server's name for it. A failure that it reports is a result.

        `server` is the session's own config, with the access token that is valid now.
        """
        self._server = server = server or self._server
        return self._portal.call(self._call, name, arguments, server)

    def renew_listing(self) -> None:
        """Ask for the tools again if they may have changed. If that fails, the old list stays."""
        is_old = time.monotonic() - self._listed_at > LIST_AGAIN_SECONDS
        if (self._changes > self._changes_listed or is_old) and not self.is_over:
            with suppress(Exception):
                self._portal.call(self._list, SILENCE_SECONDS)

    def forget_output(self) -> None:
        """A program that is kept for weeks must not fill the disk with what it prints."""
        if os.fstat(self._stderr.fileno()).st_size > MAX_PRINTED_BYTES:
            self._stderr.truncate(0)

    # On the event loop

    @asynccontextmanager
    async def open(self, allow_private: bool, timeout: float) -> AsyncIterator[None]:
        _exchange.set(exchange := _Exchange())
        try:
            with anyio.fail_after(timeout) as scope:
                async with AsyncExitStack() as stack:
                    self._client = await self._connect(stack, allow_private)
                    await self._list()
                    scope.deadline = math.inf
                    async with anyio.create_task_group() as tasks:
                        tasks.start_soon(self._listen)
                        yield
                        tasks.cancel_scope.cancel()
                    scope.deadline = anyio.current_time() + CLOSE_SECONDS
        except Exception as error:
            failure = Failure(error, exchange.response)
            why = self._explain(failure.cause(while_connecting=True))
            raise failure.of_connecting()(f"Could not use the MCP server. {why}") from None

    async def _connect(self, stack: AsyncExitStack, allow_private: bool) -> Client:
        server = self._server
        if isinstance(server, McpStdioServer):
            if not allow_private:
                raise ToolError("Only an admin's connection may start a program.")
            program = StdioServerParameters(
                command=sys.executable,
                args=["-I", "-S", _TETHER, server.command, *server.args],
                env=_revealed(server.env),
            )
            transport = stdio_client(program, errlog=self._stderr)
        else:
            http = httpx2.AsyncClient(
                transport=pinned.transport(server.url, allow_private=allow_private),
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                event_hooks={"request": [self._add_headers], "response": [_note_response]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                server.url, http_client=http, keep_open_on_network_error=True
            )
        client = Client(
            transport,
            # Checking a result against its schema could only hide what a tool has already done.
            validate_tool_results=False,
            cache=None,
            middleware=[self._read_listing],
            message_handler=self._note_change,
        )
        return await stack.enter_async_context(client)

    async def _call(self, name: str, arguments: Arguments, server: McpServer) -> Result:
        if isinstance(self._server, McpStdioServer):
            await self._wait_until_ready()
        _exchange.set(exchange := _Exchange(server))
        self._calls += 1
        try:
            with anyio.fail_after(self._server.time_limit):
                result = await self._client.call_tool(name, arguments)
        except Exception as error:
            failure = Failure(error, exchange.response)
            self.is_over |= failure.ends_the_session
            # Perhaps the tool is gone, or takes other arguments now.
            self._changes += is_an_answer(error)
            why = self._explain(failure.cause(while_connecting=False))
            raise failure.of_call()(f"The MCP call failed. {why}") from None
        finally:
            self._calls -= 1
        return Result(server.redact(render(result)), is_error=bool(result.is_error))

    async def _wait_until_ready(self) -> None:
        """A call is in doubt once it is written, so it goes only to a program that has answered.

        One that works on a call at a time answers only when it is free. The calls then wait here,
        in turn, where neither its death nor their time limit leaves them in doubt.
        """
        with anyio.move_on_after(self._server.time_limit + SILENCE_SECONDS) as patience:
            async with self._turn:
                while not self.is_over:
                    was_busy = self._calls > 0
                    with anyio.move_on_after(SILENCE_SECONDS):
                        if await self._answers():
                            return
                        was_busy = False
                    self.is_over |= not was_busy
        if patience.cancelled_caught:
            raise Unreachable("The MCP server is busy with other calls, so this one was not sent.")
        raise SessionOver(f"The call was not sent. {self._explain('The MCP server has stopped.')}")

    async def _answers(self) -> bool:
        session, version = self._client.session, self._client.protocol_version
        try:
            # The newer protocol has no ping.
            is_modern = version in MODERN_PROTOCOL_VERSIONS
            await (session.send_discover(version) if is_modern else session.send_ping())
        except Exception as error:
            return is_an_answer(error)
        return True

    async def _list(self, timeout: float | None = None) -> None:
        changes, self._listed_at = self._changes, time.monotonic()
        try:
            with anyio.fail_after(timeout):
                async with self._reading_list:
                    tools = await self._list_tools()
        finally:
            self._changes_listed = changes
        instructions = self._server.redact(storable(self._client.instructions or "")).strip()
        self.listing = Listing(tools, clip(instructions, MAX_INSTRUCTIONS_LENGTH), time.time())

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
        named = [t for t in listed if isinstance(t, dict) and isinstance(t.get("name"), str)]
        if len(self._listed) + len(listed) > MAX_TOOLS:
            raise ToolError(f"It offers more than {MAX_TOOLS} tools.")
        self._listed |= {tool["name"]: describe(tool) for tool in named}
        return answer | {"tools": [for_sdk(tool) for tool in named]}

    async def _add_headers(self, request: httpx2.Request) -> None:
        server = _exchange.get(_Exchange()).server or self._server
        assert isinstance(server, McpHttpServer)
        # The protocol's own headers stay, whatever the connection's say.
        for name, value in _revealed(server.headers).items():
            if name.lower() not in ("accept", "content-type") and not name.lower().startswith(
                "mcp-"
            ):
                request.headers[name] = value

    async def _note_change(self, message: object) -> None:
        self._changes += isinstance(message, ToolListChangedNotification)

    async def _listen(self) -> None:
        """A server of the newer protocol announces a change only to those who have asked."""
        tools = self._client.server_capabilities.tools
        if tools and tools.list_changed:
            # Where that fails, the list is still renewed as it grows old.
            with suppress(Exception):
                async with self._client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._changes += 1

    def _explain(self, cause: str) -> str:
        explanation = clip(self._server.redact(cause), 500)
        if printed := self._last_printed():
            explanation += f"\nIts last output:\n{printed}"
        return storable(explanation)

    def _last_printed(self) -> str:
        descriptor = self._stderr.fileno()
        # Far more is read than shown, so that a credential is hidden before it is cut in two.
        tail = os.pread(descriptor, 20_000, max(os.fstat(descriptor).st_size - 20_000, 0))
        return self._server.redact(tail.decode(errors="replace")).strip()[-500:]


async def _note_response(response: httpx2.Response) -> None:
    if response.request.method == "POST":
        _exchange.get(_Exchange()).response = response


def _revealed(secrets: dict[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}
