"""Where the answer to a mail belongs, who would read it, and how navi knows it again."""

import re
import secrets
from dataclasses import dataclass, field

from agents.drivers import mail_answers
from agents.drivers.configs import Mailbox
from agents.tools import Consent
from sessions_app.connections import access_tokens, connections
from sessions_app.encryption import keyed_digest
from sessions_app.models import Connection
from sessions_app.trust.parties import Party, Place
from synapse_app import wire
from synapse_app.models import Delivery

EARLIER_MAILS_READ = 50

DIGEST_SHOWN = 24
"""How much of the digest of a mail's id its answer's Message-ID holds. Long ids get mangled."""

_OWN_MESSAGE_ID = re.compile(rf"([0-9a-f]{{{DIGEST_SHOWN}}})\.navi\.[0-9a-f]+@.+")


@dataclass(frozen=True)
class MailAddress:
    """Mails of one thread that name the same recipient have the same address."""

    connection: Connection
    thread: str
    recipient: str
    event: Delivery = field(compare=False)
    mail: wire.Correspondence = field(compare=False)

    @property
    def connection_id(self) -> int:
        return self.connection.pk

    @property
    def name(self) -> str:
        return f"mail from {self.recipient}"

    @property
    def box(self) -> Mailbox:
        return Mailbox.model_validate_json(self.connection.config)

    @property
    def sender(self) -> str:
        """The mailbox's own address. A login that is none is completed from the mail."""
        box = self.box
        if box.sender_address or "@" in box.username:
            return box.sender_address or box.username
        own = (each for each in self.mail.recipients if each.startswith(f"{box.username.lower()}@"))
        return next(own, f"{box.username}@{box.smtp_host}")

    def audience(self) -> Party:
        """The thread, unless the recipient was not on all of its earlier mails.

        Anyone who knows a Message-ID can write into a thread, and must not hear what it held.
        """
        event = self.event
        earlier = Delivery.objects.filter(
            workspace=event.workspace_id,
            target=event.target_id,
            natural_key=event.natural_key,
            pk__lt=event.pk or 0,
        )
        latest = earlier.defer("body").order_by("-id")[:EARLIER_MAILS_READ]
        mails = (event.target.sender.correspondence(each.envelope) for each in latest)
        is_new = bool(event.natural_key) and any(
            mail and mail.answer_to and self.recipient not in mail.participants for mail in mails
        )
        place = f"{self.thread} {self.recipient}" if is_new else self.thread
        return thread_party(event, place)

    def consent(self) -> Consent:
        subject = mail_answers.subject_of_answer(self.mail.subject)
        identity = connections.identity(self.connection, self.box)
        return Consent(
            summary=f"Answer {self.recipient} as {self.sender}: {subject}",
            scope=f"{identity} {self.recipient} {Delivery.digest_of(self.thread)}",
            basis=self.event.event_id_digest,
            connection_id=self.connection.pk,
            even_from_members=True,
        )

    def send(self, text: str, *, allow_private: bool) -> str:
        domain = self.sender.rpartition("@")[2]
        answered = self.event.event_id_digest[:DIGEST_SHOWN]
        heading = mail_answers.Heading(
            sender=self.sender,
            recipient=self.recipient,
            subject=self.mail.subject,
            in_reply_to=self.mail.message_id,
            references=self.mail.references,
            message_id=f"{answered}.navi.{secrets.token_hex(4)}@{domain}",
            mark=mark_of(self.event.workspace_id),
        )
        return access_tokens.use(
            self.connection,
            self.box,
            lambda box: mail_answers.send(box, heading, text, allow_private=allow_private),
        )


def address_of(event: Delivery, among: list[Connection]) -> MailAddress | None:
    """None unless the event is a mail that may be answered, and its mailbox can send."""
    mail = event.target.sender.correspondence(event.envelope)
    connection = next((each for each in among if each.pk == event.target.connection_id), None)
    if not (mail and mail.answer_to and connection and connection.profiles):
        return None
    thread = event.target.sender.origin(event.envelope).thread
    address = MailAddress(connection, thread, mail.answer_to, event, mail)
    return address if address.box.smtp_host else None


def thread_party(event: Delivery, thread: str) -> Party:
    return Party.target(event.target_id).at(Place.THREAD, Delivery.digest_of(thread)[:24])


def mark_of(workspace_id: int) -> str:
    """Each workspace has its own, so that an answer from somebody else's navi is a mail."""
    return keyed_digest("mail answer", str(workspace_id))[:32]


def digest_of(message_id: str) -> str:
    """The start of the digest of the mail that it names. navi's answer stands for that mail."""
    own = _OWN_MESSAGE_ID.fullmatch(message_id)
    return own[1] if own else Delivery.digest_of(message_id)[:DIGEST_SHOWN]
