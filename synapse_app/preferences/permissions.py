"""The tools for which a user can switch asking off."""

from agents.drivers.mcp_names import tool_prefix
from sessions_app.consent import approvals
from sessions_app.errors import Refusal
from sessions_app.models import Connection, Grant, User
from sessions_app.providers import catalogue
from sessions_app.tools import profiles, ssh_exec
from synapse_app.tools import instructions

MCP_KINDS = (Connection.Kind.MCP_HTTP, Connection.Kind.MCP_STDIO)


def switches(user: User) -> dict[str, str]:
    """The built-in tools that ask this user, each with its risk."""
    risks = {instructions.NAME: "Rewrites your standing instructions."}
    if user.is_admin:
        risks[ssh_exec.NAME] = "Runs any command on any of your SSH hosts."
    if len(catalogue.reachable(user)) > 1:
        risks[profiles.SWITCH] = "Moves a session to a profile with more tools or connections."
    return risks


def stop_asking(*, user: User, tool: str) -> Grant:
    """Only for a tool that the user has, so that no grant lies in wait for a later one."""
    built_in = switches(user)
    servers = user.connections.filter(kind__in=MCP_KINDS).order_by("name")
    prefixes = {tool_prefix(server.name): server.pk for server in servers}
    if tool.lower() in built_in:
        return approvals.grant(user=user, tool=tool.lower())
    # An MCP tool's name keeps the letter case that its server gave it.
    prefix = max(filter(tool.startswith, prefixes), key=len, default=tool)
    if prefix == tool:
        choices = ", ".join([*built_in, *(f"{prefix}TOOL" for prefix in prefixes)])
        raise Refusal(f"No such tool asks you. Choose from: {choices}.", field="tool")
    return approvals.grant(user=user, tool=tool, connection_id=prefixes[prefix])
