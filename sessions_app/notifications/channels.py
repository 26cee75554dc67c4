"""Adding, changing and testing channels: a person's own, and a workspace's in Slack."""

import json
import secrets
from collections.abc import Mapping
from copy import copy
from datetime import timedelta
from typing import Any, cast

from django.conf import settings
from django.core.cache import caches
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.utils.timesince import timeuntil

from agents.drivers.configs import Config
from agents.network.addresses import web_host
from agents.text import storable
from sessions_app.accounts import scopes
from sessions_app.connections import connections
from sessions_app.encryption import keyed_digest
from sessions_app.errors import Conflict, Forbidden, Refusal
from sessions_app.models import Channel, Connection, Level, Membership, User, Workspace
from sessions_app.notifications import backoff, inbox, ntfy_topics, outbox
from sessions_app.notifications.letters import Letter
from sessions_app.notifications.transports import ChannelTransport, SendError, email
from sessions_app.notifications.transports.ntfy import NtfyTopic
from sessions_app.notifications.transports.telegram import PairedBot
from sessions_app.slack import set_up as slack
from sessions_app.slack import sockets
from sessions_app.slack.config import SlackChannel
from sessions_app.workspaces import access, audit, chat_accounts

MAX_CHANNELS = 20
CODES_AN_HOUR = 5

Kind = Channel.Kind


def transport_of(kind: str) -> ChannelTransport:
    return cast(ChannelTransport, outbox.transport_of(kind))


def config_of(channel: Channel) -> Config:
    return transport_of(channel.kind).config.model_validate_json(channel.config)


def seen_by(membership: Membership) -> QuerySet[Channel]:
    return Channel.objects.filter(Q(user=membership.user_id) | Q(workspace=membership.workspace_id))


def require_control(membership: Membership, channel: Channel) -> None:
    """A workspace's channel is a part of its set-up."""
    if channel.kind == Kind.SLACK:
        access.require(membership, Membership.Role.OWNER)


def create(**fields: Any) -> Channel:
    """Store what `draft` makes of these fields."""
    channel = draft(**fields)
    store(channel=channel)
    return channel


def draft(
    *,
    user: User,
    kind: str,
    name: str = "",
    min_level: str = Level.INFO,
    config: Mapping[str, Any] | None = None,
    workspace: Workspace | None = None,
) -> Channel:
    """A mail address is sent its code. A Slack channel becomes the `workspace`'s."""
    channel = Channel(kind=kind, name=_name(name or Kind(kind).label), min_level=min_level)
    if kind == Kind.SLACK:
        channel.workspace = workspace or user.workspace
        require_control(access.enter(user, channel.workspace.slug), channel)
    else:
        channel.user = user
    _require_room(channel)
    _require_kind(channel)
    _configure(channel, connections.parse_config(transport_of(kind).config, config or {}), None)
    _guard_answers(channel)
    return channel


@transaction.atomic
def store(*, channel: Channel) -> None:
    _require_room(channel)
    channel.save()
    _record(channel, "channel.created")
    if channel.kind == Kind.SLACK:
        slack.follow_save(channel, None)


def update(*, channel: Channel, **changes: Any) -> None:
    """Store what `edit` makes of these changes."""
    stored = copy(channel)
    store_edit(channel=channel, stored=stored, changed=edit(channel=channel, **changes))


def edit(
    *,
    channel: Channel,
    name: str | None = None,
    min_level: str | None = None,
    config: Mapping[str, Any] | None = None,
) -> list[str]:
    """The step of `update` that may use the network. Returns the fields that it has set."""
    changed = ["name"] * (name is not None) + ["min_level"] * bool(min_level)
    channel.name = channel.name if name is None else _name(name)
    channel.min_level = min_level or channel.min_level
    if config:
        _require_kind(channel)
        before = config_of(channel)
        _configure(channel, connections.merged(before, config), before)
        _guard_answers(channel)
        changed += ["config", "connection", "is_confirmed", "takes_answers", "button_salt"]
        changed += ["slack_app", "slack_team"]
    return changed


@transaction.atomic
def store_edit(*, channel: Channel, stored: Channel, changed: list[str]) -> None:
    fields = audit.differing(stored, audit.values_of(channel, ["name", "min_level"]))
    fields += audit.differing(config_of(stored), dict(config_of(channel)))
    channel.save(update_fields=changed)
    if fields:
        _record(channel, "channel.changed", fields=fields)
    if channel.kind == Kind.SLACK:
        slack.follow_save(channel, stored)
    if "config" in changed and not needs_renewal(channel):
        inbox.settle(workspace_id=channel.home.pk, topic=f"guessable:{channel.pk}")


@transaction.atomic
def delete(*, channel: Channel) -> None:
    _record(channel, "channel.deleted")
    channel.delete()
    if channel.kind == Kind.SLACK:
        sockets.match_channels()


def needs_renewal(channel: Channel) -> bool:
    """Its owner wants to answer approvals there, but its stored topic can be guessed."""
    config = config_of(channel)
    return isinstance(config, NtfyTopic) and config.answers and not channel.takes_answers


def renew(*, channel: Channel) -> None:
    """Move an ntfy channel to a new topic on the same server. The old one's buttons end."""
    config = config_of(channel)
    if not isinstance(config, NtfyTopic):
        raise Conflict("Only an ntfy channel has a topic.", code="no_topic")
    update(channel=channel, config=config.revealed() | {"url": config.server})


@transaction.atomic
def confirm(*, channel: Channel, code: str) -> None:
    if not constant_time_compare("".join(code.split()).lower(), _code(channel)):
        raise Refusal("That is not the code in the mail.", field="code")
    if not channel.is_confirmed:
        _record(channel, "channel.confirmed")
    channel.is_confirmed = True
    channel.save(update_fields=["is_confirmed"])


def test(*, channel: Channel) -> tuple[bool, str]:
    """Send a message now, whatever the quiet hours. An unconfirmed address gets its code again."""
    transport = transport_of(channel.kind)
    service = transport.service_of(channel)
    try:
        if not channel.is_confirmed:
            _send_code(channel)
            return False, "The address is not confirmed yet. Its code has been sent again."
        with backoff.within_limits(service):
            transport.post(channel, Letter(f"This is a test of your channel “{channel}”."))
    except backoff.Paused as paused:
        wait = timeuntil(paused.pause.until + timedelta(minutes=1), timezone.now())
        return False, f"Nothing was sent: the service has asked navi to wait. Try again in {wait}."
    except (SendError, Refusal) as error:
        return False, str(error)
    transport.works(channel)
    outbox.service_is_back(service, channel=channel)
    return True, "The service took the test message."


def _guard_answers(channel: Channel) -> None:
    if channel.takes_answers or channel.connection_id:
        scopes.require_approve("set up a channel that can answer approvals", field="config")


def _record(channel: Channel, action: str, **details: Any) -> None:
    if channel.user is None:
        return audit.record(channel.home, action, channel, id=channel.pk, **details)
    # Colleagues read this, so it leaves out the name, which may be an address.
    subject = f"{channel.get_kind_display()} channel of {channel.user}"
    return audit.record_for_person(channel.user, action, subject, id=channel.pk, **details)


def _require_room(channel: Channel) -> None:
    alike = Channel.objects.filter(user=channel.user, workspace=channel.workspace)
    if alike.count() >= MAX_CHANNELS:
        holder = "An account" if channel.user else "A workspace"
        raise Conflict(f"{holder} has at most {MAX_CHANNELS} channels.", code="limit")


def _require_kind(channel: Channel) -> None:
    if channel.kind == Kind.APPRISE and not channel.home.is_admin:
        raise Forbidden("Only admins can use Apprise.", code="admin_only")
    if channel.kind == Kind.EMAIL and not settings.EMAIL_URL:
        raise Conflict(email.NOT_SET_UP, code="no_email")


def _name(typed: str) -> str:
    name = " ".join(storable(typed).split())
    if not 0 < len(name) <= 100:
        raise Refusal("A name has 1 to 100 characters.", field="name")
    return name


def _configure(channel: Channel, config: Config, before: Config | None) -> None:
    channel.config = json.dumps(config.revealed())
    if isinstance(config, NtfyTopic):
        _require_server(channel, config)
        if not (isinstance(before, NtfyTopic) and config.shown() == before.shown()):
            _set_buttons(channel, config)
    elif isinstance(config, SlackChannel):
        slack.prepare(channel, config, before if isinstance(before, SlackChannel) else None)
    elif isinstance(config, PairedBot):
        channel.connection = _paired_bot(channel, config.bot.lower())
    elif isinstance(config, email.MailAddress) and config != before:
        channel.is_confirmed = False
        _send_code(channel)


def _require_server(channel: Channel, topic: NtfyTopic) -> None:
    if topic.is_on_own_server:
        return
    try:
        connections.require_public(channel.home, web_host(topic.url), field="url")
    except Forbidden as refusal:
        advice = "Whoever runs navi can open one ntfy server to everybody, as NAVI_NTFY_URL."
        raise Forbidden(f"{refusal} {advice}", code=refusal.code, field="url") from None


def _set_buttons(channel: Channel, topic: NtfyTopic) -> None:
    if topic.answers and ntfy_topics.is_guessable(topic.name):
        raise Refusal(
            "This topic can be guessed, and whoever guesses it could answer your approvals. Give "
            f"only the server, {topic.server}, and navi makes a long, random one.",
            code="guessable_topic",
            field="url",
        )
    # Whoever could read the old topic still has the buttons that were sent there.
    channel.takes_answers, channel.button_salt = topic.answers, secrets.token_hex(16)


def _paired_bot(channel: Channel, name: str) -> Connection:
    assert channel.user
    bots = Connection.objects.filter(kind=Kind.TELEGRAM, workspace__memberships__user=channel.user)
    paired = [
        bot
        for bot in bots.select_related("workspace")
        if name in ("", bot.name) and chat_accounts.telegram_id_of(channel.user, bot)
    ]
    if len(paired) != 1:
        message = "Name one of your Telegram bots that is paired with your account."
        raise Refusal(message, field="bot")
    if paired[0].channels.filter(user=channel.user).exclude(pk=channel.pk).exists():
        raise Conflict("This bot is a channel already.", code="bot_is_channel", field="bot")
    return paired[0]


def _code(channel: Channel) -> str:
    return keyed_digest("mail", f"{channel.user_id}:{channel.config}")[:10]


def _send_code(channel: Channel) -> None:
    """Limited, or an account could have navi flood a stranger's mailbox."""
    counter = f"mail-codes:{channel.user_id}"
    caches["process"].add(counter, 0, 60 * 60)
    if caches["process"].incr(counter) > CODES_AN_HOUR:
        raise Conflict(f"navi sends at most {CODES_AN_HOUR} codes an hour.", code="limit")
    text = (
        f"Your code is {_code(channel)}\n\nEnter it in navi to get your notifications at this "
        "address. If you did not ask for that, ignore this mail."
    )
    try:
        email.Email().post(channel, Letter(text, path="/app/settings/channels"))
    except SendError as error:
        raise Refusal(f"The code was not sent. {error}", code="unsent") from None
