"""`reply`: answers in the chat that an event came from, and nowhere else."""

from collections.abc import Iterator

from agents.drivers.configs import SlackBot, TelegramBot
from agents.tools import Arguments, Tool, ToolError, parameters
from sessions_app.connections import connections
from sessions_app.models import Connection, ToolCall
from sessions_app.toolbox import ToolContext
from sessions_app.tools import tgclient
from synapse_app import wire
from synapse_app.models import Delivery
from synapse_app.outbound import chats
from synapse_app.outbound.chats import Address
from synapse_app.reactions import ordering

DESCRIPTION = """\
Answer in the chat that the event came from. This is the only way that the sender hears \
from you, and a message cannot be taken back."""
REMINDER = (
    "The sender has not seen your answer. If they should, send it with reply. "
    "Otherwise say why not."
)

EVENT_ID = {
    "type": ["string", "integer"],
    "description": "Of the event that you are answering, since they came from several chats.",
}


def tools(context: ToolContext) -> Iterator[Tool]:
    bots = {bot.pk: bot for bot in context.connections if bot.kind in chats.BOT_KINDS}
    if not (bots and (context.session.special or context.run.unattended)):
        return
    events = _events(context)
    destinations: dict[Address, list[str]] = {}
    for event in events:
        if address := chats.address_of(event, [*bots.values()]):
            destinations.setdefault(address, []).append(event.event_id)
    is_follow_up = context.run.unattended and not any(e.run_id == context.run.pk for e in events)
    if not destinations or (is_follow_up and len(destinations) > 1):
        return

    def meant_by(arguments: Arguments) -> Address:
        return meant(arguments, destinations, otherwise="Nothing was sent.")

    def run(arguments: Arguments) -> str:
        address = meant_by(arguments)
        return _send(bots[address.connection_id], address, arguments["text"])

    which = {"event_id": EVENT_ID} if len(destinations) > 1 else {}
    yield Tool(
        name="reply",
        description=DESCRIPTION,
        parameters=parameters({"text": tgclient.TEXT} | which),
        run=run,
        connection=lambda arguments: meant_by(arguments).connection_id,
        audience=lambda arguments: meant_by(arguments).audience(context.audiences),
        reminder=REMINDER
        if not is_follow_up and _owes_answer(context, events, destinations)
        else "",
    )


def _send(connection: Connection, address: Address, text: str) -> str:
    place = address.place
    if isinstance(place, wire.Chat):
        bot = TelegramBot.model_validate_json(connection.config)
        return tgclient.send(bot, place.id, text, address=place.address)
    api = connections.slack_api(SlackBot.model_validate_json(connection.config))
    api.send_text(place.channel, text, thread=place.ts)
    return f"Sent to {address.name}."


def _events(context: ToolContext) -> list[Delivery]:
    """Those that may be answered.

    A reaction answers only its own events, so that a stranger's cannot write to a chat that was
    in the session earlier. So does a reminder that was asked for in a chat. Any other follow-up, or
    a user who types in the session, may answer any.
    """
    latest = Delivery.objects.select_related("target").defer("body").order_by("-id")
    if context.run.unattended:
        own = list(latest.filter(run=context.run)[: ordering.MOST_IN_ONE_RUN])
        if not all(event.is_follow_up and not chats.asked_in(event) for event in own):
            return own
    of_chats = latest.filter(target__scheme__in=(wire.Telegram.name, wire.Slack.name))
    return list(of_chats.filter(session=context.session)[: ordering.MOST_IN_ONE_RUN])


def _owes_answer(
    context: ToolContext, events: list[Delivery], destinations: dict[Address, list[str]]
) -> bool:
    """Somebody wrote in a private chat, and neither they nor the owner have heard anything."""
    run = context.run
    asked = any(event.event_type in ("message", "business_message") for event in events)
    if not (
        run.unattended and asked and any(destination.is_private for destination in destinations)
    ):
        return False
    told = ToolCall.objects.filter(
        run__in=[run, *run.earlier_runs()], name__in=("reply", "notify", "tgclient")
    )
    return not told.exists()


def meant(
    arguments: Arguments, destinations: dict[Address, list[str]], *, otherwise: str
) -> Address:
    """The one that the call's `event_id` singles out, among those events' ids."""
    event_id = str(arguments.get("event_id", "")).strip()
    matches = [
        destination for destination, ids in destinations.items() if not event_id or event_id in ids
    ]
    if len(matches) != 1:
        choices = ", ".join(
            f"{ids[0]} ({destination.name})" for destination, ids in destinations.items()
        )
        raise ToolError(f"{otherwise} The event_id must single out one of: {choices}.")
    return matches[0]
