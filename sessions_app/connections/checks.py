"""A connection's test button. It reaches the service and changes nothing there."""

import re
from dataclasses import dataclass, field

from agents import drivers
from agents.drivers import smtp
from agents.drivers.configs import Feed, HttpApi, Mailbox, McpServer, SlackBot, SshHost, TelegramBot
from agents.drivers.mcp_listing import Listing
from agents.prompt import tool_budget
from agents.text import clip, storable
from agents.tools import Tool, ToolError
from sessions_app.connections import access_tokens, connections, mcp_servers
from sessions_app.errors import Refusal
from sessions_app.models import Connection, Workspace


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    safe: bool
    offered: bool
    tokens: int
    """What it adds to each model call while it is loaded."""
    flaw: str


@dataclass(frozen=True)
class Outcome:
    ok: bool
    detail: str
    tools: list[OfferedTool] = field(default_factory=list)


def check(*, connection: Connection) -> Outcome:
    workspace, config = connection.workspace, connections.config_of(connection)
    connections.require_kind(workspace, connection.kind)
    try:
        if isinstance(config, TelegramBot):
            return _check_bot(config, is_polled=connection.targets.filter(is_polled=True).exists())
        if isinstance(config, SshHost):
            drivers.ssh.check(config)
            return Outcome(True, f"Logged in as {config.account}.")
        if isinstance(config, HttpApi):
            return _check_api(config, workspace)
        if isinstance(config, SlackBot):
            who = connections.slack_api(config).whoami()
            known = f"Slack knows the bot as {who.get('user')}, in {who.get('team')}."
            return Outcome(True, clip(storable(known), 300))
        if isinstance(config, Feed):
            return _check_feed(config, workspace)
        if isinstance(config, Mailbox):
            return access_tokens.use(connection, config, lambda box: _check_mailbox(box, workspace))
        return _check_server(connection)
    except ToolError as error:
        return Outcome(False, str(error))


def fetch_host_key(*, workspace: Workspace, address: str, port: int) -> "drivers.ssh.HostKey":
    connections.require_kind(workspace, Connection.Kind.SSH)
    try:
        return drivers.ssh.fetch_host_key(address, port)
    except ToolError as error:
        raise Refusal(str(error), code="unreachable") from None


def _check_api(api: HttpApi, workspace: Workspace) -> Outcome:
    url = drivers.http.locate(api, "")
    result = drivers.http.request(api, "GET", url, allow_private=workspace.is_admin)
    status = result.text.partition("\n")[0]
    # Many an API has nothing at its base URL, so only a refusal or a fault counts against it.
    return Outcome(not re.match(r"HTTP (401|403|5)", status), f"The base URL answered {status}.")


def _check_feed(feed: Feed, workspace: Workspace) -> Outcome:
    found, _ = drivers.feeds.fetch(feed, drivers.feeds.Version(), allow_private=workspace.is_admin)
    if found is None or found.entries is None:
        return Outcome(True, "This is a page, and no feed. A change in its text will be an event.")
    title = clip(found.title, 100)
    return Outcome(True, f"This is the feed “{title}”. Entries in it now: {len(found.entries):,}.")


def _check_mailbox(box: Mailbox, workspace: Workspace) -> Outcome:
    drivers.imap.end_of(box, allow_private=workspace.is_admin)
    reads = f"Logged in, and opened {box.folder}."
    if not box.smtp_host:
        return Outcome(True, reads)
    smtp.check(box, allow_private=workspace.is_admin)
    return Outcome(True, f"{reads} The SMTP server is ready to take answers.")


def _check_bot(bot: TelegramBot, *, is_polled: bool) -> Outcome:
    api = connections.bot_api(bot)
    known = f"Telegram knows the bot as @{api.get_me()['username']}."
    hook = api.get_webhook()
    # Telegram goes on reporting its last error long after deliveries have resumed.
    stuck = bool(hook.pending_update_count and hook.last_error_message)
    if not hook.url and is_polled:
        hearing = "navi fetches its updates."
    elif not hook.url:
        hearing = "It has no webhook, so it can send but hears nothing."
    elif stuck:
        hearing = f"Its updates cannot be delivered to {hook.url}: {hook.last_error_message}"
    else:
        hearing = f"Its updates go to {hook.url}."
    if hook.url or is_polled:
        hearing = f"{hearing} {api.privacy_warning()}".strip()
    # Other programs like to put the token in their webhook's URL.
    return Outcome(not stuck, clip(storable(bot.redact(f"{known} {hearing}")), 1000))


def _check_server(connection: Connection) -> Outcome:
    server = mcp_servers.server_of(connection)
    config = server.config

    def ask(ready: McpServer) -> Listing:
        with drivers.mcp.connect(ready, allow_private=server.allow_private) as session:
            session.renew_listing()
            return session.listing

    listing = access_tokens.use(connection, config, ask)
    # A form's values may be tried unsaved, and their list must not replace that of the saved ones.
    saved = Connection.objects.filter(pk=connection.pk).first()
    if saved and connections.config_of(saved) == config:
        mcp_servers.store(saved, server, listing)
        access_tokens.note_open(saved)
    tools = [
        OfferedTool(
            storable(tool.name),
            tool.description,
            safe=tool.name in config.safe_tools,
            offered=config.offers(tool.name) and not tool.flaw,
            tokens=tool_budget.cost(Tool(tool.name, tool.description, tool.input_schema, str)),
            flaw=tool.flaw,
        )
        for tool in listing.tools
    ]
    tokens = sum(tool.tokens for tool in tools if tool.offered)
    cost = f"Those that the agent gets add about {tokens:,} tokens to a model call."
    return Outcome(True, f"The server answered. Tools on offer: {len(tools)}. {cost}", tools)
