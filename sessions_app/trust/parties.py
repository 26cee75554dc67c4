"""The names of those whose words a session holds, and of those who could hear them.

A party is a *source* where it has spoken, and an *audience* where it would hear. Its name is an
origin, and after a slash the place where there is one:

    members                       what a member has typed, or an audience of members alone
    notes                         the accepted notes
    token                         a script whose API token may not approve
    uploads                       the files that members have sent in the app
    connection:5                  a host, a site or an MCP server
    target:UUID                   a target's sender
    target:UUID/chat:tg:42        one of its chats
    target:UUID/thread:DIGEST     one of its mail threads
    target:UUID/event:DIGEST      one hub event, which could be anyone's
    target:UUID/chat:*            several of them
    members/chat:tg:-9            a member, speaking where others listen
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import Self

SEVERAL = "*"
# More places of one kind are recorded as "several", so that a session's list stays short.
MOST_PLACES = 5


class Place(StrEnum):
    CHAT = "chat"
    THREAD = "thread"
    EVENT = "event"


class Party(str):
    __slots__ = ()

    @classmethod
    def connection(cls, pk: int) -> Self:
        return cls(f"connection:{pk}")

    @classmethod
    def target(cls, pk: object) -> Self:
        return cls(f"target:{pk}")

    def at(self, kind: str, name: str) -> "Party":
        return Party(f"{self.origin}/{kind}:{name}")

    @property
    def origin(self) -> "Party":
        return Party(self.partition("/")[0])

    @property
    def place(self) -> str:
        """Such as `chat:tg:42`. A chat is the same one through every bot and target."""
        return self.partition("/")[2]

    @property
    def place_kind(self) -> str:
        return self.place.partition(":")[0]

    @property
    def place_name(self) -> str:
        return self.place.partition(":")[2]

    @property
    def connection_id(self) -> int | None:
        kind, _, pk = self.origin.partition(":")
        return int(pk) if kind == "connection" else None

    @property
    def is_outside(self) -> bool:
        return self.origin not in (MEMBERS, NOTES)

    @property
    def is_conversation(self) -> bool:
        """A chat or a mail thread, in which people count on speaking among themselves."""
        return self.place_kind in (Place.CHAT, Place.THREAD)

    @property
    def is_several(self) -> bool:
        return self == UNKNOWN or self.place_name == SEVERAL

    def can_be_shared_with(self, audience: "Party") -> bool:
        return self != UNKNOWN and not (self.is_conversation and audience.is_conversation)


MEMBERS = Party("members")
NOTES = Party("notes")
UNKNOWN = Party("unknown")
"""Words of which nobody recorded whose they are. Only members may hear them."""
TOKEN = Party("token")
"""What was sent with an API token that may not approve. It is outside text."""
UPLOADS = Party("uploads")
"""Files that members send in the app. Anyone may have written them, so they are outside text."""
INSTRUCTIONS = Party("instructions")
"""An audience. Whatever is written into the instructions, every other audience may hear."""


def merge(*groups: Iterable[str]) -> list[str]:
    """These sources as one list, in the form in which it is stored."""
    alike: dict[tuple[Party, str], set[Party]] = defaultdict(set)
    for party in (Party(name) for group in groups for name in group):
        alike[party.origin, party.place_kind].add(party)
    merged: list[str] = []
    for (origin, kind), parties in alike.items():
        several = origin.at(kind, SEVERAL)
        is_many = several in parties or len(parties) > MOST_PLACES
        merged += map(str, [several] if is_many else parties)
    return sorted(merged)
