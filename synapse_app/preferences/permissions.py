"""The tools for which a user can switch asking off."""

from agents.drivers.mcp_names import tool_prefix
from sessions_app.accounts import scopes
from sessions_app.consent import approvals
from sessions_app.errors import Refusal
from sessions_app.models import Connection, Grant, User, Workspace
from sessions_app.providers import catalogue
from sessions_app.tools import profiles, ssh_exec
from synapse_app.tools import instructions

MCP_KINDS = (Connection.Kind.MCP_HTTP, Connection.Kind.MCP_STDIO)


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
    servers = workspace.connections.filter(kind__in=MCP_KINDS).order_by("name")
    prefixes = {tool_prefix(server.name): server.pk for server in servers}
    if tool.lower() in built_in:
        return approvals.grant(workspace=workspace, tool=tool.lower(), by=by)
    # An MCP tool's name keeps the letter case that its server gave it.
    prefix = max(filter(tool.startswith, prefixes), key=len, default=tool)
    if prefix == tool:
        choices = ", ".join([*built_in, *(f"{prefix}TOOL" for prefix in prefixes)])
        raise Refusal(f"No such tool asks you. Choose from: {choices}.", field="tool")
    return approvals.grant(workspace=workspace, tool=tool, connection_id=prefixes[prefix], by=by)
