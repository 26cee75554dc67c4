"""Hands one mail to a mailbox's SMTP server, and tells a mail that was not sent from one that
may have been."""

import smtplib
import socket
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agents.drivers.configs import Mailbox
from agents.network.addresses import PrivateAddress, UnknownHost, public_host
from agents.text import clip, storable
from agents.tools import OutcomeUnknown, ToolError, Unauthorized, Unreachable

TIMEOUT_SECONDS = 60
NO_TLS_THERE = "The SMTP server does not begin with TLS on this port. Try starttls, as for 587."

# What OpenSSL makes of a greeting in plain text, by its version.
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


def check(box: Mailbox, *, allow_private: bool) -> None:
    """Signs in, and sends nothing."""
    with _signed_in(box, allow_private=allow_private):
        pass


def send(box: Mailbox, mail: bytes, *, sender: str, recipient: str, allow_private: bool) -> None:
    with _signed_in(box, allow_private=allow_private) as client:
        _require_accepted(client.mail(sender, [] if mail.isascii() else ["SMTPUTF8"]))
        _require_accepted(client.rcpt(recipient))
        try:
            verdict = client.data(mail)
        except smtplib.SMTPDataError:
            raise  # It refused before it had the mail.
        except OSError:
            verdict = (0, b"")
        if not 200 <= verdict[0] < 600:
            raise OutcomeUnknown("The mail server did not confirm the mail, and may have sent it.")
        _require_accepted(verdict)


def _require_accepted(answer: tuple[int, bytes]) -> None:
    if not 200 <= answer[0] < 300:
        raise smtplib.SMTPResponseException(*answer)


@contextmanager
def _signed_in(box: Mailbox, *, allow_private: bool) -> Iterator[smtplib.SMTP]:
    try:
        client = _Client(box, box.smtp_host if allow_private else public_host(box.smtp_host))
        try:
            client.sign_in()
            yield client
        finally:
            with suppress(OSError):
                client.quit()
            client.close()
    except smtplib.SMTPResponseException as error:
        failure = Unreachable if 400 <= error.smtp_code < 500 else ToolError
        said = _words(box, error.smtp_error)
        raise failure(f"The SMTP server refused: {error.smtp_code} {said}") from None
    except (smtplib.SMTPNotSupportedError, ssl.SSLCertVerificationError) as error:
        raise ToolError(f"The SMTP server cannot be used. {_words(box, error)}") from None
    except (UnknownHost, OSError) as error:
        if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
            raise ToolError(NO_TLS_THERE) from None
        raise Unreachable(f"The SMTP server could not be reached. {_words(box, error)}") from None
    except PrivateAddress as error:
        raise ToolError(f"{error} Only admins can reach one.") from None


def _words(box: Mailbox, said: object) -> str:
    text = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
    return clip(storable(box.redact(text)), 300)


class _Client(smtplib.SMTP):
    """Connects to an address that has been checked, while TLS goes by the server's name."""

    def __init__(self, box: Mailbox, address: str) -> None:
        self._box, self._address = box, address
        # The name of navi's own machine would be written into each mail's Received header.
        super().__init__(box.smtp_host, box.smtp_port, "[127.0.0.1]", TIMEOUT_SECONDS)

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        plain = socket.create_connection((self._address, port), timeout)
        if self._box.smtp_security != "tls":
            return plain
        return ssl.create_default_context().wrap_socket(plain, server_hostname=host)

    def sign_in(self) -> None:
        if self._box.smtp_security == "starttls":
            self.starttls(context=ssl.create_default_context())
        self.ehlo_or_helo_if_needed()
        if not self.has_extn("auth"):
            return  # A relay that knows its clients by their address.
        name, password = self._box.username, self._box.password.get_secret_value()
        if self._box.oauth_issuer:
            self._present_token()
        elif (name + password).isascii():
            self.login(name, password)
        else:
            # smtplib's own login takes only ASCII.
            plain = b64encode(f"\0{name}\0{password}".encode()).decode()
            _require_accepted(self.docmd("AUTH", f"PLAIN {plain}"))

    def _present_token(self) -> None:
        # A token can be longer than the line of a command may be, so it goes on a line of its own.
        code, said = self.docmd("AUTH", "XOAUTH2")
        if code == 334:
            code, said = self.docmd(b64encode(self._box.xoauth2).decode())
        if code == 334:
            code, said = self.docmd("")  # That was the refusal, which wants an empty answer.
        if code == 535:
            raise Unauthorized(f"The SMTP server refused the sign-in: {_words(self._box, said)}")
        _require_accepted((code, said))
