"""The MCP servers that this worker keeps, and the tool lists that all workers share.

A run reads a server's tools from its connection's row, so only a call has to start the server.
"""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, TypeVar

from django.conf import settings

from agents.drivers.configs import McpServer
from agents.drivers.mcp_listing import Listing, RemoteTool
from agents.drivers.mcp_pool import Pool, Server
from agents.tools import Arguments, Result, ToolError
from sessions_app.connections import access_tokens, connections
from sessions_app.models import Connection

T = TypeVar("T")

LIST_LASTS_SECONDS = 24 * 3600
"""After this, a server that no run has called is asked for its tools again."""


class Terms(NamedTuple):
    """What a kept server was started under. With a change to any of it, the server is ended."""

    connection_id: int
    workspace_id: int
    is_admin: bool
    name: str
    config: str
    profiles: tuple[str, ...]
    private: bool
    signed_in_at: datetime | None


pool: Pool[Terms] = Pool(lambda: settings.NAVI_MCP_PROGRAMS)


def server_of(connection: Connection) -> Server[Terms]:
    config = connections.config_of(connection)
    assert isinstance(config, McpServer)
    return Server(_terms(connection), config, allow_private=connection.workspace.is_admin)


def call(connection: Connection, server: Server[Terms], name: str, arguments: Arguments) -> Result:
    return _use(connection, server, lambda ready: pool.call(ready, name, arguments))


def listing(connection: Connection, server: Server[Terms]) -> Listing:
    """Raises ToolError if the server has never listed its tools, and does not now."""
    stored = _stored(connection, server)
    if stored and time.time() - stored.made_at < LIST_LASTS_SECONDS:
        return _keep_newer(connection, server, pool.listing_if_connected(server.key)) or stored
    try:
        listed = _use(connection, server, pool.listing)
    except ToolError:
        if not stored:
            raise
        # A server that is down would otherwise delay every run. A call shows what is wrong.
        listed = replace(stored, made_at=time.time())
    return _keep_newer(connection, server, listed) or listed


def store(connection: Connection, server: Server[Terms], listed: Listing) -> None:
    connection.tool_list = json.dumps({"of": _origin(connection, server)} | asdict(listed))
    Connection.objects.filter(pk=connection.pk).update(tool_list=connection.tool_list)


def tend() -> None:
    """End the servers that are idle, or whose connection has been changed by any process."""
    pool.end_idle()
    if not (kept := pool.keys()):
        return
    rows = Connection.objects.select_related("workspace", "authorization").filter(
        pk__in=[terms.connection_id for terms in kept], workspace__is_active=True
    )
    current = {_terms(connection): connection for connection in rows}
    pool.end(lambda terms: terms in kept and terms not in current)
    for terms, connection in current.items():
        _keep_newer(connection, server_of(connection), pool.listing_if_connected(terms))


def _use(connection: Connection, server: Server[Terms], act: Callable[[Server[Terms]], T]) -> T:
    # First, since the old program may hold a port or a file that the new one needs.
    pool.end(lambda kept: kept.connection_id == connection.pk and kept != server.key)
    return access_tokens.use(
        connection, server.config, lambda config: act(replace(server, config=config))
    )


def _terms(connection: Connection) -> Terms:
    is_remote = connection.kind == Connection.Kind.MCP_HTTP
    sign_in = getattr(connection, "authorization", None) if is_remote else None
    return Terms(
        connection.pk,
        connection.workspace_id,
        connection.workspace.is_admin,
        connection.name,
        connection.config,
        tuple(connection.profiles),
        connection.private,
        sign_in.signed_in_at if sign_in else None,
    )


def _keep_newer(
    connection: Connection, server: Server[Terms], listed: Listing | None
) -> Listing | None:
    """Returns the list if it is newer than the stored one, which it then replaces."""
    stored = _stored(connection, server)
    if not listed or (stored and stored.made_at >= listed.made_at):
        return None
    store(connection, server, listed)
    return listed


def _origin(connection: Connection, server: Server[Terms]) -> str:
    """Another address, account or role may be offered other tools, or none."""
    return f"{connections.identity(connection, server.config)} {server.allow_private}"


def _stored(connection: Connection, server: Server[Terms]) -> Listing | None:
    if not connection.tool_list:
        return None
    origin, listed = _parse(connection.tool_list)
    return listed if origin == _origin(connection, server) else None


@lru_cache(maxsize=64)
def _parse(tool_list: str) -> tuple[str, Listing]:
    fields = json.loads(tool_list)
    tools = [RemoteTool(**tool) for tool in fields["tools"]]
    return fields["of"], Listing(tools, fields["instructions"], fields["made_at"])
