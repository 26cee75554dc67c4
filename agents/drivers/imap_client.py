"""Signs in to an IMAP server and opens one folder, read-only."""

import imaplib
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from imapclient import IMAPClient

from agents.drivers.configs import Mailbox
from agents.network.addresses import PrivateAddress, UnknownHost, public_host
from agents.readers.mail import MAX_BYTES
from agents.text import clip, storable
from agents.tools import ToolError, Unauthorized, Unreachable

TIMEOUT_SECONDS = 20

# RFC 5530's codes for a refusal that nobody has to mend.
_PASSING = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]", re.IGNORECASE)


class Refused(ToolError):
    """The login, the folder or the address is wrong."""


class TokenRefused(Refused, Unauthorized):
    pass


@dataclass(frozen=True)
class Folder:
    client: IMAPClient
    validity: int
    last_uid: int
    """Of the mail that is in it now."""
    next_uid: int | None


@contextmanager
def opened(box: Mailbox, *, allow_private: bool) -> Iterator[Folder]:
    try:
        client = _Client(box, box.host if allow_private else public_host(box.host))
        try:
            client.sign_in()
            folder = client.select_folder(client.find_folder(box.folder), readonly=True)
            count = folder.get(b"EXISTS", 0)
            last = max(client.search([str(count)]), default=0) if count else 0
            yield Folder(client, folder.get(b"UIDVALIDITY", 0), last, folder.get(b"UIDNEXT"))
        finally:
            with suppress(OSError, IMAPClient.Error):
                client.logout()
    except (UnknownHost, OSError, IMAPClient.AbortError) as error:
        raise Unreachable(f"The mail server could not be reached. {words(box, error)}") from None
    except PrivateAddress as error:
        raise Refused(f"{error} Only admins can reach one.") from None
    except IMAPClient.Error as error:
        failure = Unreachable if _PASSING.search(str(error)) else Refused
        raise failure(f"The mail server refused: {words(box, error)}") from None


def words(box: Mailbox, error: Exception) -> str:
    """What the server said. The libraries often hand it on as the repr of bytes."""
    said = re.sub(r"""^b(['"])(.*)\1$""", r"\2", str(error))
    return clip(storable(box.redact(said)), 300)


class _Client(IMAPClient):
    def __init__(self, box: Mailbox, address: str) -> None:
        self._box, self._address = box, address
        super().__init__(box.host, box.port, ssl=box.security == "tls", timeout=TIMEOUT_SECONDS)
        self.normalise_times = False
        self._imap.debug = 0  # It would log whole mails.

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return _Connection(self._box, self._address)

    def sign_in(self) -> None:
        if self._box.security == "starttls":
            self.starttls(ssl.create_default_context())
        name, password = self._box.username, self._box.password.get_secret_value()
        if self._box.oauth_issuer:
            self._present_token()
        elif (name + password).isascii() and password.isprintable():
            self.login('"{}"'.format(re.sub(r'(["\\])', r"\\\1", name)), password)
        else:
            self._imap.authenticate("PLAIN", lambda _: f"\0{name}\0{password}".encode())
        # Some servers open no folder for a client that has not said what it is.
        if self.has_capability("ID"):
            self._imap.xatom("ID", '("name" "navi")')

    def _present_token(self) -> None:
        # A refusal comes as a second challenge, which wants an empty answer.
        answers = iter([self._box.xoauth2])
        try:
            self._imap.authenticate("XOAUTH2", lambda _: next(answers, b""))
        except IMAPClient.Error as error:
            if isinstance(error, IMAPClient.AbortError) or _PASSING.search(str(error)):
                raise
            said = words(self._box, error)
            raise TokenRefused(f"The mail server refused the sign-in: {said}") from None

    def find_folder(self, typed: str) -> str:
        """The server's name for a folder: `Work/Bills` may be `INBOX.Work.Bills` there."""
        if typed.upper() == "INBOX":
            return "INBOX"
        paths = {
            name: name.replace((separator or b"/").decode(), "/")
            for _, separator, name in self.list_folders()
        }
        alike = (name for name, path in paths.items() if _folded(path) == _folded(typed))
        return typed if typed in paths else next(alike, typed)


def _folded(path: str) -> str:
    return re.sub(r"[./\\]", "/", path.casefold()).strip("/").removeprefix("inbox/")


class _Connection(imaplib.IMAP4):
    """Connects to an address that has been checked, while TLS goes by the server's name."""

    def __init__(self, box: Mailbox, address: str) -> None:
        self._box, self._address = box, address
        super().__init__(box.host, box.port, timeout=TIMEOUT_SECONDS)

    def _create_socket(self, timeout: float) -> socket.socket:
        plain = socket.create_connection((self._address, self.port), timeout)
        if self._box.security != "tls":
            return plain
        return ssl.create_default_context().wrap_socket(plain, server_hostname=self.host)

    def read(self, size: int) -> bytes:
        if size > 2 * MAX_BYTES:
            raise self.abort("It sends more than it was asked for.")
        return super().read(size)
