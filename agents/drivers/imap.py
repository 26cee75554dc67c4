"""Reads the new mail of one IMAP folder. It opens the folder read-only, and so marks nothing."""

import imaplib
import re
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from imap_tools.utils import encode_folder

from agents.drivers.configs import Mailbox
from agents.network.addresses import PrivateAddress, UnknownHost, public_host
from agents.text import clip, storable
from agents.tools import ToolError, Unreachable

TIMEOUT_SECONDS = 20
MAX_MAIL_BYTES = 1_000_000
MOST_AT_ONCE = 20
# How far before its last look navi reads again when the server has renumbered the folder.
_LOOK_BACK_SECONDS = 2 * 24 * 60 * 60


class Refused(ToolError):
    """The login, the folder or the address is wrong."""


@dataclass(frozen=True)
class Position:
    since: float
    """If the UIDs no longer hold, mail that the server got after this time is read again."""
    validity: int = 0
    uid: int = 0
    renumbered_until: int = 0
    """Up to this UID, only `since` tells new mail from old."""


@dataclass(frozen=True)
class RawMail:
    start: bytes
    size: int


def end_of(box: Mailbox, *, allow_private: bool) -> Position:
    """The position after all that is in the folder now."""
    with _open(box, allow_private) as (_, validity, last):
        return Position(time.time(), validity, last)


def read(
    box: Mailbox, at: Position, *, allow_private: bool
) -> tuple[list[RawMail], Position, bool]:
    """Some of the mail after a position, the position after that, and whether there is more."""
    with _open(box, allow_private) as (client, validity, last):
        if validity != at.validity:
            at = Position(at.since, validity, 0, last)
        uids = _uids(client, at, last)
        fetched = (_fetch(client, uid, at) for uid in uids[:MOST_AT_ONCE])
        mails = [mail for mail in fetched if mail]
    if len(uids) > MOST_AT_ONCE:
        return mails, replace(at, uid=uids[MOST_AT_ONCE - 1]), True
    since = max(at.since, time.time() - _LOOK_BACK_SECONDS)
    return mails, Position(since, validity, max(at.uid, last)), False


def _uids(client: imaplib.IMAP4, at: Position, last: int) -> list[int]:
    if last <= at.uid:
        return []
    wanted = f"UID {at.uid + 1}:{last}"
    if at.uid < at.renumbered_until:
        # The server compares dates in a zone of its own, so a day is added.
        day = imaplib.Time2Internaldate(datetime.fromtimestamp(at.since - 86_400, UTC))[1:12]
        wanted += f" OR SINCE {day.strip()} NOT UID 1:{at.renumbered_until}"
    return sorted(map(int, (_checked(client.uid("SEARCH", wanted))[0] or b"").split()))


def _fetch(client: imaplib.IMAP4, uid: int, at: Position) -> RawMail | None:
    items = f"(INTERNALDATE RFC822.SIZE BODY.PEEK[]<0.{MAX_MAIL_BYTES}>)"
    status, parts = client.uid("FETCH", str(uid), items)
    if status != "OK":
        return RawMail(b"Subject: (mail %d, which the server cannot read)\r\n\r\n" % uid, 1 << 30)
    facts = b" ".join(part[0] if isinstance(part, tuple) else part or b"" for part in parts)
    size, received = re.search(rb"RFC822\.SIZE (\d+)", facts), imaplib.Internaldate2tuple(facts)
    if not size:
        return None  # deleted meanwhile
    if uid <= at.renumbered_until and received and time.mktime(received) <= at.since:
        return None
    return RawMail(next((part[1] for part in parts if isinstance(part, tuple)), b""), int(size[1]))


@contextmanager
def _open(box: Mailbox, allow_private: bool) -> Iterator[tuple[imaplib.IMAP4, int, int]]:
    """A client in the folder, the folder's UIDVALIDITY, and its highest UID."""
    try:
        client = _Client(box, box.host if allow_private else public_host(box.host))
        try:
            client.sign_in()
            folder = encode_folder(box.folder).decode()
            count = int(_checked(client.select(folder, readonly=True))[0])
            validity = int(client.response("UIDVALIDITY")[1][0] or 0)
            last = _checked(client.uid("SEARCH", str(count)))[0].split() if count else [0]
            yield client, validity, int(last[-1])
        finally:
            with suppress(OSError, imaplib.IMAP4.error):
                client.logout()
    except (UnknownHost, OSError, imaplib.IMAP4.abort) as error:
        raise Unreachable(f"The mail server could not be reached. {_words(box, error)}") from None
    except PrivateAddress as error:
        raise Refused(f"{error} Only admins can reach one.") from None
    except imaplib.IMAP4.error as error:
        raise Refused(f"The mail server refused: {_words(box, error)}") from None


class _Client(imaplib.IMAP4):
    """Connects to an address that has been checked, while TLS goes by the server's name."""

    def __init__(self, box: Mailbox, address: str) -> None:
        self._box, self._address = box, address
        super().__init__(box.host, box.port, timeout=TIMEOUT_SECONDS)

    def _create_socket(self, timeout: float) -> socket.socket:
        plain = socket.create_connection((self._address, self.port), timeout)
        if self._box.security != "tls":
            return plain
        return ssl.create_default_context().wrap_socket(plain, server_hostname=self.host)

    def sign_in(self) -> None:
        if self._box.security == "starttls":
            self.starttls(ssl.create_default_context())
        name, password = self._box.username, self._box.password.get_secret_value()
        if (name + password).isascii() and password.isprintable():
            self.login('"{}"'.format(re.sub(r'(["\\])', r"\\\1", name)), password)
        else:
            self.authenticate("PLAIN", lambda _: f"\0{name}\0{password}".encode())


def _checked(answer: tuple[str, list[Any]]) -> list[Any]:
    status, data = answer
    if status != "OK":
        raise imaplib.IMAP4.error(data[-1])
    return data


def _words(box: Mailbox, error: Exception) -> str:
    said = error.args[0] if error.args and isinstance(error.args[0], bytes) else None
    return clip(storable(box.redact(said.decode(errors="replace") if said else str(error))), 300)
