"""What people do in Slack: press a button, or send the command that pairs their account."""

import html
from dataclasses import dataclass
from typing import Any

import structlog
from django.db.models import QuerySet

from agents.tools import ToolError
from sessions_app.consent import buttons
from sessions_app.errors import Forbidden, Refusal
from sessions_app.models import Channel
from sessions_app.slack import config, pairing

log = structlog.get_logger()

HOW_TO_PAIR = (
    "To pair your Slack account, open Settings → Channels in navi and choose this channel."
)
NOT_PAIRED = f"Your press did not count: only a paired responder can answer. {HOW_TO_PAIR}"


@dataclass(frozen=True)
class Whisper:
    """A message that only the person who pressed can see."""

    channel: config.SlackChannel
    account_id: str
    thread: str
    text: str

    def send(self) -> None:
        """It only explains, so it is tried once."""
        request = {"channel": self.channel.channel, "user": self.account_id, **plain(self.text)}
        in_thread = {"thread_ts": self.thread} if self.thread else {}
        try:
            self.channel.api.call("chat.postEphemeral", request | in_thread)
        except ToolError as error:
            log.info("slack.not_explained", error=str(error))


def plain(text: str) -> dict[str, str]:
    """Escaped, or <!channel> in the text would call everybody."""
    return {"text": html.escape(text, quote=False)}


def command(payload: dict[str, Any], *, through: QuerySet[Channel]) -> str:
    """Returns the answer, which Slack shows to the sender alone."""
    match payload["text"].lower().split():
        case ["pair", code]:
            try:
                member = pairing.finish(code=code, account_id=payload["user_id"], through=through)
            except Refusal as refusal:
                return str(refusal)
            return f"Paired. Your presses now count as those of {member.user}."
    return HOW_TO_PAIR


def press(payload: dict[str, Any], *, through: QuerySet[Channel]) -> Whisper | None:
    """Returns why the press did not count. If it did, the message itself is edited to say so.

    A press that arrives twice acts once, since only the first answer to anything is taken.
    """
    token, account_id = payload["actions"][0].get("value", ""), payload["user"]["id"]
    parts = buttons.TOKEN.fullmatch(token)
    if not (parts and (channel := through.filter(pk=int(parts[2])).first())):
        return None
    try:
        if (member := pairing.member_behind(channel.home.pk, account_id)) is None:
            raise Forbidden(NOT_PAIRED, code="not_paired")
        buttons.press(token, through=through, by=member.user)
    except Refusal as refusal:
        log.info("approval.press_refused", channel=channel.pk, code=refusal.code)
        # Slack shows a whisper in a thread only to somebody who has that thread open.
        message = payload.get("message", {})
        is_reply = message.get("thread_ts", message.get("ts")) != message.get("ts")
        in_thread = is_reply and message.get("subtype") != "thread_broadcast"
        thread = message["thread_ts"] if in_thread else ""
        return Whisper(config.of(channel), account_id, thread, str(refusal))
    return None
