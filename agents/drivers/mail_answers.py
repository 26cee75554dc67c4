"""Writes the answer to a mail, sends it, and files a copy where a mail program would."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, quote

from imapclient.imapclient import SEEN, SENT

from agents.drivers import imap_client, smtp
from agents.drivers.configs import Mailbox
from agents.readers.mail_headers import ANSWER_MARK
from agents.text import unix_newlines
from agents.tools import ToolError

_MESSAGE_ID = re.compile(r"[!-;=?-~]+")
# Folded as other headers are, a long Message-ID would be encoded, and no longer match.
_POLICY = policy.SMTP.clone(refold_source="none", cte_type="7bit")


@dataclass(frozen=True)
class Heading:
    """All of an answer besides its text. None of it comes from a model."""

    sender: str
    recipient: str
    subject: str
    """Of the mail that it answers."""
    in_reply_to: str
    references: Sequence[str]
    message_id: str
    mark: str
    """By which navi knows the answer, should it come back into the mailbox."""


def subject_of_answer(subject: str) -> str:
    return subject if subject.lower().startswith("re:") else f"Re: {subject}".strip()


def send(box: Mailbox, heading: Heading, text: str, *, allow_private: bool) -> str:
    """Says what happened. Once the mail has gone nothing is raised, or it might be sent again."""
    mail = compose(heading, text, name=box.sender_name)
    smtp.send(
        box, mail, sender=heading.sender, recipient=heading.recipient, allow_private=allow_private
    )
    try:
        folder = _file(box, mail, heading.message_id, allow_private=allow_private)
    except ToolError as error:
        return f"Sent to {heading.recipient}, but no copy was filed. {error}"
    return f"Sent to {heading.recipient}, with a copy in {folder}."


def compose(heading: Heading, text: str, *, name: str = "") -> bytes:
    is_international = not (heading.sender + heading.recipient).isascii()
    mail = EmailMessage(_POLICY.clone(utf8=is_international))
    mail["From"] = f'"{quote(name)}" <{heading.sender}>' if name else heading.sender
    mail["To"] = heading.recipient
    # The library decodes what looks like an encoded word, which could hold a line break.
    mail["Subject"] = subject_of_answer(heading.subject).replace("=?", "= ?")
    mail["Date"] = formatdate(usegmt=True)
    for header, ids in {
        "Message-ID": [heading.message_id],
        "In-Reply-To": [heading.in_reply_to],
        "References": [*dict.fromkeys([*heading.references, heading.in_reply_to])],
    }.items():
        if usable := [f"<{each}>" for each in ids if _MESSAGE_ID.fullmatch(each)]:
            mail.set_raw(header, "\n ".join(usable))
    mail[ANSWER_MARK] = heading.mark
    mail.set_content(unix_newlines(text), cte="quoted-printable")
    return mail.as_bytes()


def _file(box: Mailbox, mail: bytes, message_id: str, *, allow_private: bool) -> str:
    with imap_client.opened(box, allow_private=allow_private) as opened:
        client = opened.client
        if (folder := client.find_special_folder(SENT)) is None:
            prefix = client.namespace().personal[0][0] if client.has_capability("NAMESPACE") else ""
            client.create_folder(folder := f"{prefix}Sent")
            client.subscribe_folder(folder)
        client.select_folder(folder, readonly=True)
        # Some providers file what is sent through them.
        if not client.search(["HEADER", "Message-ID", f"<{message_id}>"]):
            client.append(folder, mail, flags=[SEEN])
        return str(folder)
