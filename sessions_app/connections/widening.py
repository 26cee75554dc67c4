"""Which changes to a connection let more happen without a person being asked."""

from agents.drivers.configs import Config, McpStdioServer, SlackBot, TelegramBot
from sessions_app.accounts import scopes


def guard(before: Config | None, after: Config, *, was_private: bool, is_private: bool) -> None:
    """Refuses those to a token without `approve`. `before` is None for a new connection."""
    if before != after and isinstance(after, TelegramBot | SlackBot):
        scopes.require_approve("set up a bot, since a bot takes orders and answers", field="config")
    if before != after and isinstance(after, McpStdioServer):
        scopes.require_approve("set up a program that runs on navi's host", field="config")
    # What was granted to one account on one machine would be new for another.
    kept = before if before and _account(before) == _account(after) else None
    if is_private and not (was_private and kept):
        scopes.require_approve("make a connection private", field="private")
    for name in after.EXEMPTIONS:
        if {*getattr(after, name)} - {*getattr(kept, name, ())}:
            scopes.require_approve("add to what runs without asking", field=name)


def _account(config: Config) -> list[object]:
    credentials = [config.revealed()[name] for name in config.CREDENTIALS]
    return [config.destination, getattr(config, "username", credentials)]
