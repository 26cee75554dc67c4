"""`tgclient`: writes to any allowed chat of an admin's Telegram bots."""

from collections.abc import Iterator
from typing import Any

from agents.drivers.configs import TelegramBot
from agents.tools import Arguments, Tool, parameters
from sessions_app.connections import connections
from sessions_app.models import Connection
from sessions_app.toolbox import ToolContext
from sessions_app.tools.reach import admin_connections, named
from sessions_app.trust.parties import MEMBERS

DESCRIPTION = """\
Send a Telegram message, which cannot be taken back. The bots, and the only chats that each can \
write to:"""

TEXT = {"type": "string", "description": "Plain text, not Markdown. Long text is split for you."}


def tools(context: ToolContext) -> Iterator[Tool]:
    usable = connections.of_type(TelegramBot, admin_connections(context))
    bots = {connection: bot for connection, bot in usable.items() if bot.chats}
    if not bots:
        return
    only_name = next(iter(bots)).name if len(bots) == 1 else ""

    def chosen(arguments: Arguments) -> tuple[Connection, TelegramBot]:
        return named(arguments.get("bot") or only_name, bots, what="bot")

    def run(arguments: Arguments) -> str:
        _, bot = chosen(arguments)
        topic = {"message_thread_id": int(n)} if (n := arguments.get("topic_id")) else {}
        return send(bot, int(arguments["chat_id"]), arguments["text"], address=topic)

    def audience(arguments: Arguments) -> str:
        (connection, bot), chat_id = chosen(arguments), int(arguments["chat_id"])
        if chat_id not in bot.chats:
            return MEMBERS  # The driver refuses it, so nobody need be asked.
        return context.audiences.of_chat(connection, chat_id)

    listed = [f"- {c.name}: {', '.join(map(str, bot.chats))}" for c, bot in bots.items()]
    yield Tool(
        name="tgclient",
        description="\n".join([DESCRIPTION, *listed]),
        parameters=parameters(
            {"chat_id": {"type": "integer"}, "text": TEXT},
            {
                "bot": {"type": "string", "description": "Its name, if there are several."},
                "topic_id": {"type": "integer", "description": "A forum's message_thread_id."},
            },
        ),
        run=run,
        audience=audience,
        connection=lambda arguments: chosen(arguments)[0].pk,
    )


def send(bot: TelegramBot, chat_id: int, text: str, *, address: dict[str, Any]) -> str:
    parts = connections.bot_api(bot).send_text(chat_id, text, address=address)
    return f"Sent to chat {chat_id}" + (f" as {parts} messages." if parts > 1 else ".")
