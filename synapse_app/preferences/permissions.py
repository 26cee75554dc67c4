"""The tools for which a user can switch asking off."""

from collections.abc import Iterable

from agents.drivers.mcp_names import tool_prefix
from sessions_app.accounts import scopes
from sessions_app.connections import connections
from sessions_app.consent import approvals
from sessions_app.consent.conditions import Condition
from sessions_app.errors import Refusal
from sessions_app.models import Connection, Grant, User, Workspace
from sessions_app.providers import catalogue
from sessions_app.tools import http, notes, profiles, ssh_exec
from synapse_app.tools import follow_up, instructions

MCP_KINDS = (Connection.Kind.MCP_HTTP, Connection.Kind.MCP_STDIO)

NARROWED: dict[str, str | None] = {
    ssh_exec.NAME: Connection.Kind.SSH,
    http.SEND: Connection.Kind.HTTP,
    **dict.fromkeys([instructions.NAME, profiles.SWITCH, follow_up.NAME, notes.NAME]),
}
"""The built-in tools whose grants can cover single calls, each with its kind of connection."""


def switches(workspace: Workspace) -> dict[str, str]:
    """The built-in tools that ask in this workspace, each with its risk."""
    risks = {instructions.NAME: "Rewrites your standing instructions."}
    if workspace.is_admin:
        risks[ssh_exec.NAME] = "Runs any command on any of your SSH hosts."
    if len(catalogue.reachable(workspace)) > 1:
        risks[profiles.SWITCH] = "Moves a session to a profile with more tools or connections."
    return risks


def stop_asking(*, workspace: Workspace, tool: str, by: User) -> Grant:
    """Only for a tool that the workspace has, so that no grant lies in wait for a later one."""
    scopes.require_approve("grant a permission")
    built_in = switches(workspace)
    if tool.lower() in built_in:
        return approvals.grant(workspace=workspace, tool=tool.lower(), by=by)
    server = _server_of(workspace, tool, other_choices=built_in)
    return approvals.grant(workspace=workspace, tool=tool, connection_id=server.pk, by=by)


def allow(
    *,
    workspace: Workspace,
    tool: str,
    only: str,
    connection: Connection | None,
    condition: Condition | None,
    by: User,
) -> Grant:
    """What "Always allow" would make of such a call. `only` is as `covered_by` gives it."""
    scopes.require_approve("grant a permission")
    if tool not in NARROWED:
        connection = _server_of(workspace, tool, other_choices=NARROWED)
        if only or not condition:
            raise Refusal("An MCP tool is narrowed by `fixed` and `free`.", field="only")
    elif condition or not only:
        raise Refusal(f"{tool} is narrowed by `only`.", field="tool")
    elif (connection and connection.kind) != (kind := NARROWED[tool]):
        needs = f"a connection of the kind {kind}" if kind else "no connection"
        raise Refusal(f"{tool} takes {needs}.", field="connection")
    where = f" on {connection.name}" if connection else ""
    return approvals.grant(
        workspace=workspace,
        tool=tool,
        scope=" ".join(filter(None, [_identity(connection), only])),
        summary=f"{tool}{where}: {only}" if only else f"{tool}{where}",
        connection_id=connection.pk if connection else None,
        condition=condition,
        by=by,
    )


def covered_by(grant: Grant) -> str | None:
    """Its scope without its connection. None if that is unknown, or names one stored row."""
    identity = _identity(grant.connection)
    is_known = grant.scope and grant.scope.startswith(identity)
    if not (is_known and (grant.tool in NARROWED or grant.connection)):
        return None
    if grant.tool == follow_up.NAME and grant.scope.startswith("cancel "):
        return None
    return grant.scope.removeprefix(f"{identity} " if identity else "").removeprefix(identity)


def _identity(connection: Connection | None) -> str:
    return connections.identity(connection, connections.config_of(connection)) if connection else ""


def _server_of(workspace: Workspace, tool: str, *, other_choices: Iterable[str]) -> Connection:
    servers = workspace.connections.filter(kind__in=MCP_KINDS).order_by("name")
    prefixes = {tool_prefix(server.name): server for server in servers}
    # An MCP tool's name keeps the letter case that its server gave it.
    prefix = max(filter(tool.startswith, prefixes), key=len, default=tool)
    if prefix == tool:
        choices = ", ".join([*other_choices, *(f"{prefix}TOOL" for prefix in prefixes)])
        raise Refusal(f"No such tool asks you. Choose from: {choices}.", field="tool")
    return prefixes[prefix]
