"""A mail, as an event."""

import hashlib
from collections.abc import Callable
from typing import Any

from agents.readers import mail
from agents.readers.addresses import sendable
from synapse_app.wire.body import text_at, value_at
from synapse_app.wire.titles import labelled
from synapse_app.wire.types import Correspondence, Event, MailMessage, Origin
from synapse_app.wire.unposted import Unposted

KEY_PREFIX = "mail:"
LATEST_REFERENCES = 9
# Those of RFC 3834, which keep two programs from answering each other for ever.
_UNANSWERED = ("is_automatic", "is_bounce", "is_list", "is_from_navi")


class Mail(Unposted):
    name = "imap"
    label = "Mailbox (IMAP)"
    hint = "navi reads this mailbox's new messages, and marks none as read."
    answered_through = "imap"
    keeps_senders_apart = True
    has_readable_keys = False

    def origin(self, envelope: dict[str, Any]) -> Origin:
        return Origin(thread=text_at(envelope, "payload.thread", "event_id"))

    def describe(self, payload: Any) -> str:
        subject = text_at(payload, "subject", "text") or "(no subject)"
        return labelled(text_at(payload, "from_name", "from"), subject)

    def mail(self, envelope: dict[str, Any]) -> MailMessage:
        payload = envelope.get("payload")
        name, address = text_at(payload, "from_name"), text_at(payload, "from")
        headers = {
            "From": f"{name} <{address}>" if name and address else name or address,
            "Reply to": text_at(payload, "reply_to"),
            "To": ", ".join(value_at(payload, "to") or ()),
            "Cc": ", ".join(value_at(payload, "cc") or ()),
            "Date": text_at(payload, "date"),
            "Subject": text_at(payload, "subject"),
        }
        return MailMessage(
            {header: value for header, value in headers.items() if value},
            text_at(payload, "text"),
            value_at(payload, "attachments") or [],
        )

    def correspondence(self, envelope: dict[str, Any]) -> Correspondence:
        payload = envelope.get("payload")
        recipients = [*(value_at(payload, "to") or ()), *(value_at(payload, "cc") or ())]
        writers = [text_at(payload, "from"), text_at(payload, "reply_to")]
        is_answered = not any(value_at(payload, flag) for flag in _UNANSWERED)
        return Correspondence(
            answer_to=sendable(text_at(payload, "reply_to", "from")) if is_answered else "",
            subject=text_at(payload, "subject"),
            message_id=text_at(payload, "message_id"),
            references=value_at(payload, "references") or [text_at(payload, "thread")],
            recipients=[*filter(None, map(sendable, recipients))],
            participants=frozenset(map(sendable, [*writers, *recipients])),
        )

    def is_echo(self, envelope: dict[str, Any]) -> bool:
        return value_at(envelope, "payload.is_from_navi") is True

    def read(
        self,
        raw: bytes,
        *,
        size: int,
        folder: str,
        missing: str = "",
        own_mark: str | None = None,
        known_thread: Callable[[list[str]], str] = lambda message_ids: "",
    ) -> Event:
        """Any bytes make an event. `missing` says what they lack of a mail of this `size`.

        `known_thread` gives the thread of the first of some Message-IDs that navi has seen.
        `own_mark` is what the answers that navi has sent for this owner carry.
        """
        payload = mail.read(raw, missing=missing)
        files = payload.pop("files")
        # The first reference began the thread, unless the sender names only the mail it answers.
        earlier = payload["references"]
        payload["references"] = earlier[:1] + earlier[1:][-LATEST_REFERENCES:]
        payload["is_from_navi"] |= payload.pop("answer_mark") == own_mark
        thread = (known_thread(earlier) or earlier[0]) if earlier else payload["message_id"]
        # Not the Message-ID, which senders leave out or use twice, nor the UID, which can change.
        digest = hashlib.sha256(raw).hexdigest()
        return self.event(
            payload | {"thread": thread, "folder": folder, "size": size},
            event_id=payload["message_id"] or digest,
            dedupe_id=digest,
            event_type="mail.received",
            natural_key=KEY_PREFIX + thread if thread else "",
            files=files,
        )
