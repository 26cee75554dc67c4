"""`reply`: answers in the Telegram chat that an event came from, and nowhere else."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents.drivers.configs import TelegramBot
from agents.tools import Arguments, Tool, ToolError, parameters
from sessions_app.connections import connections
from sessions_app.toolbox import ToolContext
from sessions_app.tools import tgclient
from synapse_app import wire
from synapse_app.models import Delivery
from synapse_app.reactions import ordering

DESCRIPTION = """\
Answer in the Telegram chat that the event came from. This is the only way that the sender hears \
from you, and a message cannot be taken back."""

EVENT_ID = {
    "type": ["string", "integer"],
    "description": "Of the event that you are answering, since they came from several chats.",
}


@dataclass(frozen=True)
class Origin:
    connection_id: int
    chat: wire.Chat


def tools(context: ToolContext) -> Iterator[Tool]:
    if not context.session.special:
        return
    bots = {c.pk: bot for c, bot in connections.of_type(TelegramBot, context.connections).items()}
    origins = _origins(context, [*bots]) if bots else {}
    if not origins:
        return

    def origin_of(arguments: Arguments) -> Origin:
        return _meant(str(arguments.get("event_id", "")).strip(), origins)

    def run(arguments: Arguments) -> str:
        origin = origin_of(arguments)
        bot, chat = bots[origin.connection_id], origin.chat
        return tgclient.send(bot, chat.id, arguments["text"], topic_id=chat.thread_id)

    which = {"event_id": EVENT_ID} if len(origins) > 1 else {}
    yield Tool(
        name="reply",
        description=DESCRIPTION,
        parameters=parameters({"text": tgclient.TEXT} | which),
        run=run,
        connection=lambda arguments: origin_of(arguments).connection_id,
    )


def _origins(context: ToolContext, connection_ids: list[int]) -> dict[Origin, list[str]]:
    """The chats that may be answered, each with the ids of its events.

    A reaction answers only its own events, so that a stranger's cannot write to a chat that was
    in the session earlier. A user who types in the session may have any of its events answered.
    """
    events = Delivery.objects.filter(target__connection__in=connection_ids)
    if context.run.unattended:
        events = events.filter(run=context.run)
    else:
        events = events.filter(session=context.session)
    latest = events.select_related("target").defer("body").order_by("-id")
    origins: dict[Origin, list[str]] = {}
    for event in latest[: ordering.MOST_IN_ONE_RUN]:
        if (chat := wire.chat_of(event.envelope["payload"])) and event.target.connection_id:
            origins.setdefault(Origin(event.target.connection_id, chat), []).append(event.event_id)
    return origins


def _meant(event_id: str, origins: dict[Origin, list[str]]) -> Origin:
    matches = [origin for origin, ids in origins.items() if not event_id or event_id in ids]
    if len(matches) != 1:
        choices = ", ".join(f"{ids[0]} (chat {origin.chat.id})" for origin, ids in origins.items())
        raise ToolError(f"Nothing was sent. The event_id must single out one of: {choices}.")
    return matches[0]
