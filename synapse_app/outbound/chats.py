"""Where the answer to an event belongs: a chat or a thread, and the bot that writes there."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from agents.drivers.configs import SlackBot, TelegramBot
from sessions_app.connections import connections
from sessions_app.connections.audiences import Audiences
from sessions_app.models import Connection
from sessions_app.tools import tgclient
from sessions_app.trust.parties import MEMBERS, Party, Place
from synapse_app import wire
from synapse_app.models import Delivery

BOT_KINDS = (Connection.Kind.TELEGRAM, Connection.Kind.SLACK)


@dataclass(frozen=True)
class Address:
    connection_id: int
    place: wire.Chat | wire.slack.Thread
    target_id: str = field(compare=False)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        place = stored["place"]
        kind = wire.Chat if "id" in place else wire.slack.Thread
        return cls(stored["connection_id"], kind(**place), stored["target_id"])

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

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


def asked_in(event: Delivery) -> Address | None:
    """The chat in which a reminder was asked for."""
    stored = event.is_reminder and event.envelope["payload"]["asked_in"]
    return Address.from_json(stored) if stored else None


def address_of(event: Delivery, among: list[Connection]) -> Address | None:
    """None unless one of these connections can write there."""
    address = asked_in(event) or _came_from(event, among)
    return address if address and any(c.pk == address.connection_id for c in among) else None


def send(connection: Connection, address: Address, text: str) -> str:
    """Says where it went. Raises ToolError."""
    place = address.place
    if isinstance(place, wire.Chat):
        bot = TelegramBot.model_validate_json(connection.config)
        return tgclient.send(bot, place.id, text, address=place.address)
    api = connections.slack_api(SlackBot.model_validate_json(connection.config))
    api.send_text(place.channel, text, thread=place.ts)
    return f"Sent to {address.name}."


def _came_from(event: Delivery, among: list[Connection]) -> Address | None:
    payload, target = event.envelope.get("payload"), event.target
    if target.scheme == wire.Slack.name:
        if thread := wire.slack.thread_of(payload):
            slack = connections.of_type(SlackBot, among)
            if fitting := [c for c, bot in slack.items() if bot.team_id in (thread.team, "")]:
                bot = max(fitting, key=lambda c: slack[c].team_id)
                return Address(bot.pk, thread, str(target.pk))
    elif target.is_bot and target.connection_id and (chat := wire.chat_of(payload)):
        return Address(target.connection_id, chat, str(target.pk))
    return None
