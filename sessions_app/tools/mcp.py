"""The tools of the user's MCP servers. A worker connects to each once, and stays for the run."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import structlog

from agents import drivers
from agents.drivers.configs import McpHttpServer, McpServer, McpStdioServer
from agents.drivers.mcp_names import tool_name
from agents.text import clip, storable
from agents.tools import Consent, Tool, ToolError, Unreachable
from sessions_app.connections import connections
from sessions_app.models import Connection
from sessions_app.toolbox import ToolContext

if TYPE_CHECKING:
    from agents.drivers.mcp import McpClient

log = structlog.get_logger()


@dataclass
class Link:
    """One attempt to connect. A failure is kept too, or a dead server would delay every step."""

    terms: tuple[str, bool]
    """The settings and the role that it was made under."""
    stack: ExitStack
    client: "McpClient | None" = None
    problem: str = ""
    is_passing: bool = False


def tools(context: ToolContext) -> Iterator[Tool]:
    servers: dict[Connection, McpServer] = {
        **connections.of_type(McpHttpServer, context.connections),
        **connections.of_type(McpStdioServer, context.connections),
    }
    links: dict[Connection, Link] = context.resources.opened.setdefault(__name__, {})
    terms = {connection: (connection.config, context.workspace.is_admin) for connection in servers}
    for outdated in [c for c, link in links.items() if link.terms != terms.get(c)]:
        links.pop(outdated).stack.close()
    for connection, server in servers.items():
        if connection not in links:
            links[connection] = _connect(context, connection, server, terms[connection])
        link = links[connection]
        if link.client:
            yield from _offered(context, connection, server, link.client)
        else:
            if link.is_passing:
                context.unreachable.add(connection.pk)
            context.problems[f"The tools of “{connection}” are missing."] = link.problem


def _connect(
    context: ToolContext, connection: Connection, server: McpServer, terms: tuple[str, bool]
) -> Link:
    link = Link(terms, context.resources.cleanup.enter_context(ExitStack()))
    try:
        link.client = link.stack.enter_context(
            drivers.mcp.connect(server, allow_private=context.workspace.is_admin)
        )
    except ToolError as error:
        link.problem, link.is_passing = str(error), isinstance(error, Unreachable)
        log.warning("mcp.unavailable", connection=connection.pk, run=context.run.pk)
    return link


def _offered(
    context: ToolContext, connection: Connection, server: McpServer, client: "McpClient"
) -> Iterator[Tool]:
    identity = connections.identity(connection, server)

    def offer(name: str, description: str, schema: dict[str, object]) -> Tool:
        summary = f"Call {clip(storable(name), 200)} on {connection.name}"
        question = Consent(summary, scope=identity, basis=identity, connection_id=connection.pk)
        return Tool(
            name=tool_name(connection.name, name),
            description=description,
            parameters=schema,
            run=partial(client.call, name),
            consent=lambda arguments: None if name in server.safe_tools else question,
            connection=lambda arguments: connection.pk,
            repeatable=lambda arguments: name in server.safe_tools,
            server=connection.name,
            guidance=client.instructions,
        )

    for remote in filter(lambda remote: server.offers(remote.name), client.tools):
        if remote.flaw:
            name = tool_name(connection.name, remote.name)
            context.problems[f"The tool {name} is left out."] = remote.flaw
        else:
            yield offer(remote.name, remote.description, remote.input_schema)
