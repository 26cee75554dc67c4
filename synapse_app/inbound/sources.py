"""One fetch from each kind of source: a bot, a mailbox, a feed, or ntfy's topic of answers."""

from dataclasses import asdict
from typing import Any

import structlog
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from agents.drivers import imap, imap_client, telegram
from agents.drivers.configs import Feed, Mailbox, TelegramBot
from sessions_app import signals
from sessions_app.connections import access_tokens, connections
from sessions_app.consent import buttons
from sessions_app.errors import Refusal
from sessions_app.models import Approval, Channel, Membership, Notification
from sessions_app.notifications.transports import ntfy
from sessions_app.queue.wakeups import wake
from sessions_app.workspaces import access
from synapse_app import wire
from synapse_app.inbound import feeds, mail_threads
from synapse_app.inbound.fetched import Fetched
from synapse_app.models.targets import Poller, Target

log = structlog.get_logger()

WAIT_SECONDS = 25
SECOND_POLLER = (
    "Another program is fetching this bot's updates, or has set a webhook for it, and Telegram "
    "allows only one. Stop that program, or make a new bot for navi."
)


def fetch(poller: Poller) -> Fetched:
    """Raises ToolError or SendError."""
    if poller.channel:
        return _answers(poller.channel, poller.cursor)
    assert poller.target
    assert poller.target.connection
    config = connections.config_of(poller.target.connection)
    if isinstance(config, TelegramBot):
        return _updates(config, poller.cursor)
    if isinstance(config, Feed):
        return feeds.fetch(poller.target, config, poller.cursor, failures=poller.retries)
    assert isinstance(config, Mailbox)
    return _mail(poller.target, config, poller.cursor, allow_private=poller.workspace.is_admin)


def is_lasting(error: Exception) -> bool:
    """Will it take the owner to mend this?"""
    if isinstance(error, telegram.Refused):
        return error.status != 429
    return bool(getattr(error, "permanent", False)) or isinstance(error, imap_client.Refused)


def _updates(bot: TelegramBot, cursor: dict[str, Any]) -> Fetched:
    try:
        updates = connections.bot_api(bot).get_updates(
            offset=cursor.get("offset"), wait=WAIT_SECONDS
        )
    except telegram.Refused as error:
        if error.status == 409:
            raise telegram.Refused(SECOND_POLLER, status=409) from None
        raise
    if not updates:
        # The offset has done its work. After an idle week Telegram's ids may start lower.
        return Fetched({}, pause=0.1)
    return Fetched({"offset": updates[-1]["update_id"] + 1}, [*map(wire.Telegram().read, updates)])


def _mail(target: Target, box: Mailbox, cursor: dict[str, Any], *, allow_private: bool) -> Fetched:
    assert target.connection
    mails, position, has_more = access_tokens.use(
        target.connection,
        box,
        lambda ready: imap.read(ready, imap.Position(**cursor), allow_private=allow_private),
    )
    events = mail_threads.events_of(mails, target=target, folder=box.folder)
    return Fetched(asdict(position), events, pause=0 if has_more else box.interval)


def _answers(channel: Channel, cursor: dict[str, Any]) -> Fetched:
    if not (channel.takes_answers and _awaited().filter(user=channel.user_id).exists()):
        return Fetched(cursor, pause=None)
    for message_id, pressed in ntfy.next_answers(
        channel, after=cursor.get("after", ""), wait=2 * WAIT_SECONDS
    ):
        cursor = {"after": message_id}
        try:
            buttons.press(pressed, through=ntfy.answering().filter(pk=channel.pk))
        except Refusal as refusal:
            log.info("approval.press_refused", channel=channel.pk, code=refusal.code)
    return Fetched(cursor, pause=1)


def _awaited() -> QuerySet[Membership]:
    """The members whose answer some approval or other question is waiting for."""
    pending = Approval.objects.filter(
        workspace=OuterRef("workspace"), status=Approval.Status.PENDING
    )
    asking = Notification.objects.filter(workspace=OuterRef("workspace")).exclude(question="")
    asked = access.in_force().filter(Exists(pending) | Exists(asking))
    return asked.exclude(role=Membership.Role.VIEWER)


def listen_for_answers(**members: int) -> None:
    """With no public address, these members' ntfy answers are read while a question waits."""
    people = _awaited().filter(**members).values("user")
    channels = ntfy.answering().filter(user__in=people).select_related("user__workspace")
    if not settings.NAVI_PUBLIC_URL and channels:
        for channel in channels:
            personal = channel.home
            Poller.objects.get_or_create(channel=channel, defaults={"workspace": personal})
        Poller.objects.filter(channel__in=channels, due_at=None).update(due_at=timezone.now())
        wake(Poller)


@receiver(signals.approval_requested)
def listen_for_this_answer(approval: Approval, **kwargs: Any) -> None:
    transaction.on_commit(lambda: listen_for_answers(workspace=approval.workspace_id), robust=True)


@receiver(signals.question_asked)
def listen_for_its_answer(notification: Notification, **kwargs: Any) -> None:
    workspace_id = notification.workspace_id
    transaction.on_commit(lambda: listen_for_answers(workspace=workspace_id), robust=True)
