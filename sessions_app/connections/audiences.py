"""Who hears what is sent through a connection. These are facts for `trust.rule`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from agents.drivers.configs import TelegramBot
from agents.profiles import Profile
from sessions_app.connections import connections
from sessions_app.models import Connection, Workspace
from sessions_app.trust.parties import MEMBERS, Party, Place
from sessions_app.workspaces import chat_accounts

Kind = Connection.Kind


@dataclass
class Audiences:
    workspace: Workspace
    answered: str = MEMBERS
    """The audience of the event or the session at hand."""

    def within_reach(self, profile: Profile, among: Iterable[Connection]) -> set[Party]:
        """The outsiders to whom a run under this profile could speak."""
        reached = {Party(self.answered)}
        for connection in among:
            if profile.id in connection.profiles:
                reached.update(self._through(connection, profile))
        return reached - {MEMBERS}

    def outside_chats(self) -> list[str]:
        """The bots' allowed chats that are not a member's own, each named as in a share."""
        bots = connections.of_type(TelegramBot, self.workspace.connections.order_by("name"))
        chats = (self.of_chat(bot, chat) for bot, config in bots.items() for chat in config.chats)
        return [*dict.fromkeys(chat.place for chat in chats if chat != MEMBERS)]

    def of_chat(self, bot: Connection, chat_id: int) -> Party:
        """A chat is named after its target if it has one, whose shares then cover it."""
        if self.is_members(chat_id):
            return MEMBERS
        chat = self._origins.get(bot.pk, Party.connection(bot.pk)).at(Place.CHAT, f"tg:{chat_id}")
        return Party(self.answered) if Party(self.answered).place == chat.place else chat

    def is_members(self, chat_id: int) -> bool:
        """A private chat has the id of its one person."""
        return chat_id > 0 and chat_accounts.member_behind(self.workspace, chat_id) is not None

    def _through(self, connection: Connection, profile: Profile) -> Iterator[Party]:
        if connection.kind in connections.ANSWERING_KINDS:
            if connections.suits(profile, connection.kind):
                yield Party.connection(connection.pk)
        elif connection.kind == Kind.TELEGRAM and "tgclient" in profile.tools:
            for chat_id in TelegramBot.model_validate_json(connection.config).chats:
                yield self.of_chat(connection, chat_id)

    @cached_property
    def _origins(self) -> dict[int | None, Party]:
        """The target through which each bot is heard."""
        heard = self.workspace.targets.filter(is_bot=True, deleted_at=None)
        return {bot: Party.target(pk) for bot, pk in heard.values_list("connection", "pk")}
