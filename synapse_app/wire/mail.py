"""A mail, as an event."""

import hashlib
import re
from typing import Any

from imap_tools import MailMessage

from agents.readers.web_pages import as_text
from agents.text import clip, storable, unix_newlines
from synapse_app.wire.types import Event
from synapse_app.wire.unposted import Unposted

LONGEST_TEXT = 50_000
MOST_LISTED = 50

_LONGEST_HEADER = 1000
_MESSAGE_ID = re.compile(r"<([^<>\s]{1,300})>")


class Mail(Unposted):
    name = "imap"
    label = "Mailbox (IMAP)"
    hint = "navi reads this mailbox's new messages, and marks none as read."

    def read(self, raw: bytes, *, size: int, folder: str) -> Event:
        """`raw` may be only the start of a mail of this `size`. Any bytes make an event."""
        try:
            payload = _fields(MailMessage.from_bytes(raw))
        except Exception:  # The standard library's parser can raise nearly anything.
            text = clip(raw.decode(errors="replace"), LONGEST_TEXT)
            payload = {"subject": "(unreadable mail)", "text": text, "shortened": True}
        payload["shortened"] |= size > len(raw)
        # Not the Message-ID, which senders leave out or use twice, nor the UID, which can change.
        digest = hashlib.sha256(raw).hexdigest()
        thread = payload.get("thread")
        return self.event(
            payload | {"folder": folder, "size": size},
            event_id=payload.get("message_id") or digest,
            dedupe_id=digest,
            event_type="mail.received",
            natural_key=f"mail:{thread}" if thread else "",
        )


def _fields(mail: MailMessage) -> dict[str, Any]:
    def header(name: str) -> str:
        return _line(str(mail.obj.get(name, "")))

    text = mail.text if mail.text.strip() else as_text(mail.html)
    text = unix_newlines(text).strip()
    # The first of its references is the mail that began the thread.
    ids = _MESSAGE_ID.findall(" ".join(map(header, ("References", "In-Reply-To", "Message-ID"))))
    precedence, sender = header("Precedence").lower(), mail.from_values
    return {
        "from": _line(sender.email.lower()) if sender else "",
        "from_name": _line(sender.name) if sender else "",
        "to": [_line(address) for address in mail.to[:MOST_LISTED]],
        "cc": [_line(address) for address in mail.cc[:MOST_LISTED]],
        "subject": _line(mail.subject),
        "date": header("Date"),
        "text": clip(text, LONGEST_TEXT),
        "attachments": [_line(part.filename) for part in mail.attachments[:MOST_LISTED]],
        "message_id": "".join(_MESSAGE_ID.findall(header("Message-ID"))[:1]),
        "thread": ids[0] if ids else "",
        "is_automatic": header("Auto-Submitted").lower() not in ("", "no")
        or bool(header("X-Autoreply") or header("X-Autorespond"))
        or precedence == "auto_reply"
        or header("Return-Path") == "<>",
        "is_list": bool(header("List-Id") or header("List-Unsubscribe"))
        or precedence in ("list", "bulk"),
        "is_from_navi": bool(header("X-Navi-Notification")),
        "shortened": len(text) > LONGEST_TEXT,
    }


def _line(text: str) -> str:
    return clip(" ".join(storable(text).split()), _LONGEST_HEADER)
