"""A connection's test button. It reaches the service and changes nothing there."""

from dataclasses import dataclass, field

from agents import drivers
from agents.drivers.configs import McpServer, SshHost, TelegramBot
from agents.text import clip, storable
from agents.tools import ToolError
from sessions_app.connections import connections
from sessions_app.errors import Refusal
from sessions_app.models import Connection, User
from sessions_app.queue.leases import free_connection


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    safe: bool


@dataclass(frozen=True)
class Outcome:
    ok: bool
    detail: str
    tools: list[OfferedTool] = field(default_factory=list)


def check(*, connection: Connection) -> Outcome:
    user, config = connection.user, connections.config_of(connection)
    connections.require_kind(user, connection.kind)
    free_connection()
    try:
        if isinstance(config, TelegramBot):
            return _check_bot(config)
        if isinstance(config, SshHost):
            drivers.ssh.check(config)
            return Outcome(True, f"Logged in as {config.account}.")
        assert isinstance(config, McpServer)
        return _check_server(config, user)
    except ToolError as error:
        return Outcome(False, str(error))


def fetch_host_key(*, user: User, address: str, port: int) -> "drivers.ssh.HostKey":
    connections.require_kind(user, Connection.Kind.SSH)
    free_connection()
    try:
        return drivers.ssh.fetch_host_key(address, port)
    except ToolError as error:
        raise Refusal(str(error), code="unreachable") from None


def _check_bot(bot: TelegramBot) -> Outcome:
    api = connections.bot_api(bot)
    known = f"Telegram knows the bot as @{api.get_me()['username']}."
    hook = api.get_webhook()
    # Telegram goes on reporting its last error long after deliveries have resumed.
    stuck = bool(hook.pending_update_count and hook.last_error_message)
    if not hook.url:
        hearing = "It has no webhook, so it can send but hears nothing."
    elif stuck:
        hearing = f"Its updates cannot be delivered to {hook.url}: {hook.last_error_message}"
    else:
        hearing = f"Its updates go to {hook.url}."
    # Other programs like to put the token in their webhook's URL.
    return Outcome(not stuck, clip(storable(bot.redact(f"{known} {hearing}")), 600))


def _check_server(server: McpServer, user: User) -> Outcome:
    with drivers.mcp.connect(server, allow_private=user.is_admin) as client:
        tools = [
            OfferedTool(storable(tool.name), tool.description, tool.name in server.safe_tools)
            for tool in client.tools
        ]
    return Outcome(True, f"The server answered. Tools on offer: {len(tools)}.", tools)
