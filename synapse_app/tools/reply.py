"""`reply`: answers in the chat that an event came from, and nowhere else."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import UUID

from agents.drivers.configs import SlackBot, TelegramBot
from agents.tools import Arguments, Tool, ToolError, parameters
from sessions_app.connections import connections
from sessions_app.connections.audiences import Audiences
from sessions_app.models import Connection, ToolCall
from sessions_app.toolbox import ToolContext
from sessions_app.tools import tgclient
from sessions_app.trust.parties import MEMBERS, Party, Place
from synapse_app import wire
from synapse_app.models import Delivery
from synapse_app.reactions import ordering

CHAT_KINDS = (Connection.Kind.TELEGRAM, Connection.Kind.SLACK)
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


@dataclass(frozen=True)
class Destination:
    connection: Connection
    place: wire.Chat | wire.slack.Thread
    target_id: UUID = field(compare=False)

    @property
    def name(self) -> str:
        return f"chat {self.place.id if isinstance(self.place, wire.Chat) else self.place.channel}"

    @property
    def is_private(self) -> bool:
        return self.place.id > 0 if isinstance(self.place, wire.Chat) else self.place.is_direct

    def audience(self, audiences: Audiences) -> Party:
        origin = self.place.origin
        if origin.only_reader and audiences.is_members(origin.only_reader):
            return MEMBERS
        return Party.target(self.target_id).at(Place.CHAT, origin.chat)

    def send(self, text: str) -> str:
        if isinstance(self.place, wire.Chat):
            bot = TelegramBot.model_validate_json(self.connection.config)
            return tgclient.send(bot, self.place.id, text, address=self.place.address)
        api = connections.slack_api(SlackBot.model_validate_json(self.connection.config))
        api.send_text(self.place.channel, text, thread=self.place.ts)
        return f"Sent to {self.name}."


def tools(context: ToolContext) -> Iterator[Tool]:
    bots = [connection for connection in context.connections if connection.kind in CHAT_KINDS]
    if not (bots and (context.session.special or context.run.unattended)):
        return
    events = _events(context)
    destinations: dict[Destination, list[str]] = {}
    for event in events:
        if destination := _destination(event, bots):
            destinations.setdefault(destination, []).append(event.event_id)
    is_follow_up = context.run.unattended and not any(e.run_id == context.run.pk for e in events)
    if not destinations or (is_follow_up and len(destinations) > 1):
        return

    def meant_by(arguments: Arguments) -> Destination:
        return _meant(str(arguments.get("event_id", "")).strip(), destinations)

    which = {"event_id": EVENT_ID} if len(destinations) > 1 else {}
    yield Tool(
        name="reply",
        description=DESCRIPTION,
        parameters=parameters({"text": tgclient.TEXT} | which),
        run=lambda arguments: meant_by(arguments).send(arguments["text"]),
        connection=lambda arguments: meant_by(arguments).connection.pk,
        audience=lambda arguments: meant_by(arguments).audience(context.audiences),
        reminder=REMINDER
        if not is_follow_up and _owes_answer(context, events, destinations)
        else "",
    )


def _events(context: ToolContext) -> list[Delivery]:
    """Those that may be answered.

    A reaction answers only its own events, so that a stranger's cannot write to a chat that was
    in the session earlier. A follow-up, or a user who types in the session, may answer any.
    """
    latest = Delivery.objects.select_related("target").defer("body").order_by("-id")
    if context.run.unattended:
        own = list(latest.filter(run=context.run)[: ordering.MOST_IN_ONE_RUN])
        if not all(event.is_own and event.wanted_session_id for event in own):
            return own
    chats = latest.filter(target__scheme__in=(wire.Telegram.name, wire.Slack.name))
    return list(chats.filter(session=context.session)[: ordering.MOST_IN_ONE_RUN])


def _destination(event: Delivery, bots: list[Connection]) -> Destination | None:
    payload = event.envelope.get("payload")
    if event.target.scheme == wire.Slack.name:
        if thread := wire.slack.thread_of(payload):
            slack = connections.of_type(SlackBot, bots)
            if fitting := [c for c, bot in slack.items() if bot.team_id in (thread.team, "")]:
                bot = max(fitting, key=lambda c: slack[c].team_id)
                return Destination(bot, thread, event.target_id)
    elif chat := wire.chat_of(payload):
        its = (bot for bot in bots if bot.pk == event.target.connection_id)
        return next((Destination(bot, chat, event.target_id) for bot in its), None)
    return None


def _owes_answer(
    context: ToolContext, events: list[Delivery], destinations: dict[Destination, list[str]]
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


def _meant(event_id: str, destinations: dict[Destination, list[str]]) -> Destination:
    matches = [
        destination for destination, ids in destinations.items() if not event_id or event_id in ids
    ]
    if len(matches) != 1:
        choices = ", ".join(
            f"{ids[0]} ({destination.name})" for destination, ids in destinations.items()
        )
        raise ToolError(f"Nothing was sent. The event_id must single out one of: {choices}.")
    return matches[0]
