"""The tools of the user's MCP servers. They come from a stored list, and only a call connects."""

from collections.abc import Iterator
from functools import partial

import structlog

from agents.drivers.mcp_listing import Listing, RemoteTool
from agents.drivers.mcp_names import tool_name
from agents.drivers.mcp_pool import Server
from agents.text import clip, storable
from agents.tools import Arguments, Consent, Result, Tool, ToolError, Unreachable
from sessions_app.connections import connections, mcp_servers
from sessions_app.connections.mcp_servers import Terms
from sessions_app.models import Connection
from sessions_app.toolbox import ToolContext

log = structlog.get_logger()


def tools(context: ToolContext) -> Iterator[Tool]:
    # A failure is kept for the run, or a dead server would delay every step.
    failures: dict[Terms, ToolError] = context.resources.opened.setdefault(__name__, {})
    for connection in context.connections:
        if connection.kind not in connections.MCP_KINDS:
            continue
        server = mcp_servers.server_of(connection)
        if server.key not in failures:
            try:
                listing = mcp_servers.listing(connection, server)
            except ToolError as error:
                failures[server.key] = error
                log.warning("mcp.unavailable", connection=connection.pk, run=context.run.pk)
            else:
                yield from _offered(context, connection, server, listing)
                continue
        if isinstance(failures[server.key], Unreachable):
            context.unreachable.add(connection.pk)
        context.problems[f"The tools of “{connection}” are missing."] = str(failures[server.key])


def _offered(
    context: ToolContext, connection: Connection, server: Server[Terms], listing: Listing
) -> Iterator[Tool]:
    config = server.config
    identity = connections.identity(connection, config)

    def call(name: str, arguments: Arguments) -> Result:
        context.resources.cleanup.enter_context(mcp_servers.pool.holding(server.key))
        return mcp_servers.call(connection, server, name, arguments)

    def offer(remote: RemoteTool) -> Tool:
        is_safe = remote.name in config.safe_tools

        def consent(arguments: Arguments) -> Consent | None:
            if is_safe:
                return None
            summary = f"Call {clip(storable(remote.name), 200)} on {connection.name}"
            return Consent(summary, scope=identity, basis=identity, connection_id=connection.pk)

        return Tool(
            name=tool_name(connection.name, remote.name),
            description=remote.description,
            parameters=remote.input_schema,
            run=partial(call, remote.name),
            consent=consent,
            connection=lambda arguments: connection.pk,
            repeatable=lambda arguments: is_safe,
            server=connection.name,
            guidance=listing.instructions,
        )

    for remote in filter(lambda remote: config.offers(remote.name), listing.tools):
        if remote.flaw:
            name = tool_name(connection.name, remote.name)
            context.problems[f"The tool {name} is left out."] = remote.flaw
        else:
            yield offer(remote)
