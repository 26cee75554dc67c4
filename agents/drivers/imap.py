"""Reads the new mail of one IMAP folder. It opens the folder read-only, and so marks nothing."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from imapclient import SEEN, IMAPClient

from agents.drivers import imap_client
from agents.drivers.configs import Mailbox
from agents.drivers.imap_outline import MOST_PARTS, Outline
from agents.readers.mail import MAX_BYTES

MOST_AT_ONCE = 20
# A larger mail is fetched in pieces and waits on the disk, or each mailbox would hold its own.
PIECE_BYTES = 2**20
TELL_AFTER_SECONDS = 10 * 60

_HOUR = 60 * 60
_DAY = 24 * _HOUR
# How long before navi's last look a mail may have come, and still be new to it.
_LOOK_BACK_SECONDS = 2 * _DAY
_TOO_LARGE = (
    f"This mail is over the limit of {MAX_BYTES // 2**20} MB. Only the start of its text and the "
    f"names of up to {MOST_PARTS} files were read."
)


@dataclass(frozen=True)
class Position:
    since: float
    """Mail that the server got before this time is old."""
    validity: int = 0
    uid: int = 0
    renumbered_until: int = 0
    """Up to this UID, only `since` tells new mail from old."""
    withheld: list[tuple[int, float | None]] = field(default_factory=list)
    """The UIDs that the server would not hand over, and since when. None once that was told."""
    newest: float = 0
    """When the server got the newest mail so far, by its own clock."""


@dataclass(frozen=True)
class RawMail:
    content: IO[bytes]
    """Whoever reads it closes it."""
    size: int
    missing: str = ""
    """A sentence on what the content lacks of the mail."""


def end_of(box: Mailbox, *, allow_private: bool) -> Position:
    """The position after all that is in the folder now."""
    with imap_client.opened(box, allow_private=allow_private) as folder:
        last = folder.last_uid
        facts = folder.client.fetch([last], ["INTERNALDATE"]).get(last, {}) if last else {}
        return Position(time.time(), folder.validity, last, newest=_later(0, facts))


def read(
    box: Mailbox, at: Position, *, allow_private: bool
) -> tuple[list[RawMail], Position, bool]:
    """Some of the mail after a position, the position after that, and whether there is more."""
    with imap_client.opened(box, allow_private=allow_private) as folder:
        # UIDs never go back, so lower ones are another server's, even under the same UIDVALIDITY.
        if folder.validity != at.validity or (folder.next_uid and folder.next_uid <= at.uid):
            at = Position(at.since, folder.validity, 0, folder.last_uid)
        batch = _Batch(folder.client, box, at)
        for uid in _new_uids(folder.client, at, folder.last_uid):
            if batch.is_full:
                return batch.mails, batch.position(), True
            batch.take(uid)
        # These come last, so that they hold up no other mail.
        for uid, _ in at.withheld[:MOST_AT_ONCE]:
            if not batch.is_full:
                batch.take(uid)
    position = replace(batch.position(), uid=max(at.uid, folder.last_uid))
    if not any(since for _, since in position.withheld):
        position = replace(position, since=max(at.since, time.time() - _LOOK_BACK_SECONDS))
    return batch.mails, position, False


def _new_uids(client: IMAPClient, at: Position, last: int) -> list[int]:
    if last <= at.uid:
        return []
    wanted: list[object] = ["UID", f"{at.uid + 1}:{last}"]
    if at.uid < at.renumbered_until:
        # The server compares dates in a zone of its own, so a day is added.
        day = datetime.fromtimestamp(at.since - _DAY, UTC).date()
        wanted += ["OR", "SINCE", day, "NOT", "UID", f"1:{at.renumbered_until}"]
    return sorted(client.search(wanted))


def _later(newest: float, facts: dict[bytes, Any]) -> float:
    """A date in the future counts as now, or it would make all later mail look old."""
    received = facts.get(b"INTERNALDATE")
    return max(newest, min(received.timestamp(), time.time())) if received else newest


class _Batch:
    """The mail that one connection fetches."""

    def __init__(self, client: IMAPClient, box: Mailbox, at: Position) -> None:
        self._client, self._box, self._at = client, box, at
        self._uid, self._withheld, self._newest = at.uid, dict(at.withheld), at.newest
        self._is_cut_off = False
        self.mails: list[RawMail] = []

    @property
    def is_full(self) -> bool:
        held = sum(mail.size for mail in self.mails)
        return self._is_cut_off or len(self.mails) >= MOST_AT_ONCE or held >= MAX_BYTES

    def position(self) -> Position:
        return replace(
            self._at, uid=self._uid, withheld=[*self._withheld.items()], newest=self._newest
        )

    def take(self, uid: int) -> None:
        self._uid = max(self._uid, uid)
        since = self._withheld.pop(uid, time.time())
        try:
            self.mails += filter(None, [self._fetch(uid)])
        except (IMAPClient.Error, OSError) as error:
            # Some servers hang up on a mail that they cannot read, each time that it is asked for.
            self._is_cut_off = isinstance(error, IMAPClient.AbortError | OSError)
            if since is not None and time.time() - since >= TELL_AFTER_SECONDS:
                self.mails.append(self._notice(uid, error))
                since = None
            self._withheld[uid] = since

    def _fetch(self, uid: int) -> RawMail | None:
        """None for a mail that is old, or was deleted meanwhile."""
        facts = self._client.fetch([uid], ["INTERNALDATE", "RFC822.SIZE", "FLAGS"]).get(uid, {})
        self._newest = _later(self._newest, facts)
        if b"RFC822.SIZE" not in facts or self._is_old(uid, facts):
            return None
        try:
            # The size that a server names may be an estimate.
            if (size := facts[b"RFC822.SIZE"]) <= MAX_BYTES and (content := self._whole(uid)):
                return RawMail(content, size)
            return RawMail(BytesIO(Outline(self._client, uid).fetch()), size, _TOO_LARGE)
        except KeyError:
            raise IMAPClient.Error("It answered without the mail's content.") from None

    def _whole(self, uid: int) -> IO[bytes] | None:
        """None if it proves to be over the limit. Raises KeyError."""
        with ExitStack() as unless_whole:
            content = unless_whole.enter_context(SpooledTemporaryFile(PIECE_BYTES // 4))
            while (start := content.tell()) <= MAX_BYTES:
                fetched = self._client.fetch([uid], [f"BODY.PEEK[]<{start}.{PIECE_BYTES}>"])[uid]
                # Some servers send it all, whatever was asked for.
                piece = fetched[b"BODY[]" if b"BODY[]" in fetched else b"BODY[]<%d>" % start]
                if piece is None and not start:
                    raise KeyError(uid)
                content.write(piece or b"")
                is_all = b"BODY[]" in fetched or len(piece or b"") < PIECE_BYTES
                if is_all and content.tell() <= MAX_BYTES:
                    content.seek(0)
                    unless_whole.pop_all()
                    return content
        return None

    def _is_old(self, uid: int, facts: dict[bytes, Any]) -> bool:
        """Mail that is moved into the folder gets a new UID, and keeps its date and its flags."""
        at, received = self._at, facts.get(b"INTERNALDATE")
        if received is None or (uid, None) in map(tuple, at.withheld):
            return False  # A withheld mail's owner has been told that it will come.
        if uid <= at.renumbered_until:
            return bool(received.timestamp() < int(at.since))
        # Unread mail that is out of order may have been fetched late, or rescued from spam.
        is_read = uid > at.uid and SEEN in facts.get(b"FLAGS", ())
        if is_read and received.timestamp() < at.newest - _HOUR:
            return True
        # The UID says that the mail is new, and the server's clock may be wrong by a day.
        return bool(received.timestamp() < int(at.since) - _DAY)

    def _notice(self, uid: int, error: Exception) -> RawMail:
        head = f"Subject: (mail {uid}, which the server does not hand over)\r\n"
        # Equal bytes would be one event, and UIDs begin again in a renumbered folder.
        head += f"X-UIDValidity: {self._at.validity}\r\n\r\n"
        missing = (
            "The mail server has not handed this mail over. navi keeps asking, and the mail will "
            f"be an event of its own. The server said: {imap_client.words(self._box, error)}"
        )
        return RawMail(BytesIO(head.encode()), 0, missing)
