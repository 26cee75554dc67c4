"""Slack: posts to a workspace's channel, with one thread for each conversation."""

import html
import json
from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents.drivers import slack
from agents.text import clip
from agents.tools import ToolError
from sessions_app.consent import buttons
from sessions_app.models import Channel, Level, Notification, OutboxMessage
from sessions_app.notifications import letters
from sessions_app.notifications.letters import Letter
from sessions_app.notifications.transports import web
from sessions_app.notifications.transports.base import ChannelTransport, SendError
from sessions_app.slack import config as configs
from sessions_app.trust.parties import UNKNOWN
from sessions_app.trust.rule import Rule

# As JSON. Slack names no limit for all of a message's blocks, but refuses about twice this.
LONGEST_TEXT = 6000
WITHHELD = "There is news that this channel may not hear. Read it in navi."
ADVICE = {
    "not_in_channel": "Invite the app to the channel: send /invite @navi there.",
    "channel_not_found": "Check the channel's id, and send /invite @navi there.",
}
THREAD_IS_GONE = ("thread_not_found", "invalid_thread_ts", "cannot_reply_to_message")


class Posted(NamedTuple):
    """Where a message stands. Joined by slashes, this is its copy's `remote_id`."""

    channel: str
    thread: str
    ts: str


class Slack(ChannelTransport):
    config = configs.SlackChannel

    def must_wait(self, message: OutboxMessage) -> bool:
        """Two copies that were sent at once would each begin a thread."""
        under_way = Q(due_at__lte=timezone.now()) | ~Q(holder="")
        earlier = _of_same_conversation(message).filter(
            under_way, pk__lt=message.pk, status=OutboxMessage.Status.QUEUED
        )
        is_new = message.channel and not message.remote_id
        return bool(is_new and earlier.exists() and not _thread_of(message))

    def send(self, message: OutboxMessage) -> str:
        if (channel := message.channel) is None:
            return super().send(message)
        letter = _audible(message, channel)
        if message.remote_id:
            posted = Posted(*message.remote_id.split("/"))
            # An edit cannot switch link previews off, so its `text` holds none of the words.
            edit = {"channel": posted.channel, "ts": posted.ts, "text": "navi"}
            _call(channel, "chat.update", edit | {"blocks": _blocks(channel, letter)})
            return message.remote_id
        if message.folded.exists():
            return self.post(channel, letter)  # A digest belongs to no one conversation.
        return "/".join(_post(channel, letter, thread=_thread_of(message)))

    def post(self, channel: Channel, letter: Letter) -> str:
        _post(channel, letter, thread="")
        return ""


def _of_same_conversation(message: OutboxMessage) -> QuerySet[OutboxMessage]:
    """A rule's notification has no session, but shares a thread with those of its events' key."""
    copies = OutboxMessage.objects.filter(channel=message.channel_id)
    if (sent := message.notification) is None:
        return copies.none()
    if sent.session and not sent.session.conversation:
        return copies.filter(notification__session=sent.session)
    conversation = sent.session and sent.session.conversation
    if not (digest := conversation.key_digest if conversation else sent.key_digest):
        return copies.none()
    told = Notification.objects.of(message.workspace_id).values("pk")
    by_agent = told.filter(
        session__conversation__workspace=message.workspace_id,
        session__conversation__key_digest=digest,
    )
    return copies.filter(notification__in=by_agent.union(told.filter(key_digest=digest)))


def _thread_of(message: OutboxMessage) -> str:
    assert message.channel
    here = f"{configs.of(message.channel).channel}/"
    sent = _of_same_conversation(message).filter(remote_id__startswith=here)
    latest = sent.order_by("-id").values_list("remote_id", flat=True).first()
    return Posted(*latest.split("/")).thread if latest else ""


def _audible(message: OutboxMessage, channel: Channel) -> Letter:
    """Nothing records whose words a digest holds, or a notification that has no session."""
    letter = replace(letters.of(message), may_answer=True)
    session = message.notification.session if message.notification else None
    sources = session.sources if session and not message.folded.exists() else [UNKNOWN]
    if Rule(message.workspace_id).may_hear(configs.audience_of(channel), sources):
        return letter
    return Letter(WITHHELD, letter.level, letter.path, workspace=letter.workspace)


def _post(channel: Channel, letter: Letter, *, thread: str) -> Posted:
    channel_id = configs.of(channel).channel
    request = slack.NO_PREVIEWS | {
        "channel": channel_id,
        # What a phone shows. Escaped, or <!channel> in it would call everybody.
        "text": html.escape(clip(f"{letter.title}: {letter.text}", 300), quote=False),
        "mrkdwn": False,
        "blocks": _blocks(channel, letter),
    }
    if thread:
        # Nobody would notice a question in an old thread, so it is shown in the channel too.
        request |= {"thread_ts": thread, "reply_broadcast": letter.level == Level.INTERVENTION}
    try:
        ts = str(_call(channel, "chat.postMessage", request)["ts"])
    except ThreadIsGone:
        return _post(channel, letter, thread="")
    return Posted(channel_id, thread or ts, ts)


def _blocks(channel: Channel, letter: Letter) -> list[dict[str, Any]]:
    """Slack shows the text of a rich-text element as it is, with no markup, link or mention."""
    text, decisions = letter.fitted(LONGEST_TEXT, lambda text: len(json.dumps(text)))
    kind = "preformatted" if letter.approval else "section"
    parts = [
        ("section", {"type": "text", "text": letter.title, "style": {"bold": True}}),
        (kind, {"type": "text", "text": text or " "}),
    ]
    if letter.link:
        parts.append(("section", {"type": "link", "url": letter.link, "text": "Open in navi"}))
    words = [{"type": f"rich_text_{kind}", "elements": [element]} for kind, element in parts]
    row = [
        {
            "type": "button",
            "action_id": f"button-{place}",
            "text": {"type": "plain_text", "text": label},
            "value": token,
        }
        for place, (label, token) in enumerate(buttons.tokens(letter, channel, decisions).items())
    ]
    actions = [{"type": "actions", "elements": row}] if row else []
    return [{"type": "rich_text", "elements": words}, *actions]


class ThreadIsGone(SendError):
    """Somebody has deleted its first message."""


def _call(channel: Channel, method: str, request: dict[str, Any]) -> dict[str, Any]:
    try:
        return replace(configs.of(channel).api, timeout=web.DEADLINE_SECONDS).call(method, request)
    except slack.Refused as error:
        if error.code in THREAD_IS_GONE and "thread_ts" in request:
            raise ThreadIsGone(str(error)) from None
        raise SendError(f"{error}. {ADVICE.get(error.code, '')}".strip(), permanent=True) from None
    except ToolError as error:
        raise SendError(str(error), retry_after=getattr(error, "retry_after", None)) from None
