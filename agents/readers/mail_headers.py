"""What a mail's headers say: who wrote it, to whom, in answer to what, and whether by hand."""

import re
from typing import Any

from agents.readers import addresses
from agents.readers.mime import Part, decode_words
from agents.text import clip, storable

MOST_LISTED = 50
ANSWER_MARK = "X-Navi-Answer"

_LONGEST_LINE = 1000
_MESSAGE_ID = re.compile(r"<([^<>\s]{1,300})>")
_NOBODY = addresses.Address("", "")


def fields(mail: Part) -> dict[str, Any]:
    sender = next(addresses.read(mail.header("From")), _NOBODY)
    own_id = "".join(_message_ids(mail, "Message-ID")[:1])
    earlier = [*dict.fromkeys(_message_ids(mail, "References") + _message_ids(mail, "In-Reply-To"))]
    return {
        "from": line(sender.email),
        "from_name": line(sender.name),
        "reply_to": "".join(_emails(mail, "Reply-To")[:1]),
        "to": listed(_emails(mail, "To")),
        "cc": listed(_emails(mail, "Cc")),
        "subject": text(mail, "Subject"),
        "date": text(mail, "Date"),
        "message_id": own_id,
        "references": earlier[:1] + earlier[1:][-MOST_LISTED:],
        **_kind(mail, sender.email),
        "is_from_navi": bool(mail.header("X-Navi-Notification")),
        "answer_mark": text(mail, ANSWER_MARK),
    }


def text(mail: Part, name: str) -> str:
    return line(decode_words(mail.header(name)))


def line(words: str) -> str:
    return clip(" ".join(storable(words).split()), _LONGEST_LINE)


def listed(items: list[str]) -> list[str]:
    more = len(items) - MOST_LISTED
    return [*items[:MOST_LISTED], f"… and {more:,} more"] if more > 0 else items


def _kind(mail: Part, sender: str) -> dict[str, bool]:
    submitted, precedence = _keyword(mail, "Auto-Submitted"), _keyword(mail, "Precedence")
    has_no_return_path = mail.header("Return-Path") == "<>"
    account = sender.partition("@")[0] or mail.header("From").lower().partition(" ")[0]
    is_bounce = (
        mail.parameter("report-type").lower().endswith("delivery-status")
        or bool(mail.header("X-Failed-Recipients"))
        or account == "mailer-daemon"
        or (account == "postmaster" and has_no_return_path)
    )
    is_answer = (
        submitted == "auto-replied"
        or precedence == "auto_reply"
        or bool(mail.header("X-Autoreply") or mail.header("X-Autorespond"))
    )
    return {
        "is_automatic": is_bounce or is_answer or has_no_return_path or submitted not in ("", "no"),
        "is_auto_reply": is_answer and not is_bounce,
        "is_bounce": is_bounce,
        "is_list": bool(mail.header("List-Id") or mail.header("List-Unsubscribe"))
        or precedence in ("list", "bulk"),
    }


def _keyword(mail: Part, name: str) -> str:
    """The `auto-replied` of `Auto-Replied (vacation)`."""
    return re.split(r"[\s;(]", mail.header(name).lower(), maxsplit=1)[0]


def _emails(mail: Part, name: str) -> list[str]:
    return [line(each.email) for each in addresses.read(mail.header(name)) if each.email]


def _message_ids(mail: Part, name: str) -> list[str]:
    header = storable(mail.header(name))
    # Some senders leave the angle brackets out.
    return _MESSAGE_ID.findall(header) or _MESSAGE_ID.findall(f"<{header}>")
