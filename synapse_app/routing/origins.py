"""Whose words an event holds, and who would hear an answer to it.

The event's scheme reads the payload. This names the result as `sessions_app.trust` needs it.
"""

from django.db.models import QuerySet

from agents.drivers.configs import TelegramBot
from sessions_app.connections import connections
from sessions_app.connections.audiences import Audiences
from sessions_app.models import Connection, Membership, OutboxMessage, Session
from sessions_app.trust import parties
from sessions_app.trust.parties import MEMBERS, SEVERAL, UNKNOWN, Party, Place
from sessions_app.workspaces import chat_accounts
from synapse_app import wire
from synapse_app.models import Delivery, Target
from synapse_app.outbound import chats, mails
from synapse_app.routing import rules

FIELDS = ("sources", "audience", "wanted_session_id")
"""What `read` sets."""


def read(event: Delivery) -> None:
    """By the bots and members of this moment. The clock's events are made with their sources."""
    if not event.target_id:
        # A pin's copy of an event that has lost its target, or one that is only being tried.
        event.sources, event.audience = [UNKNOWN], MEMBERS
    elif event.is_own:
        chat = chats.asked_in(event)
        event.sources = event.sources or [UNKNOWN]
        event.audience = chat.audience(Audiences(event.workspace)) if chat else MEMBERS
    else:
        origin = event.target.sender.origin(event.envelope)
        source, event.audience = _parties(event, origin)
        event.sources, event.wanted_session = [source], None
        if event.target.is_bot and origin.writing:
            _take_as_members(event, origin.writing, source)


def known(event: Delivery) -> Delivery:
    """The event, with its sources and audience even if it has never been routed."""
    if not event.audience:
        read(event)
    return event


def is_members(event: Delivery) -> bool:
    """Did a member write it, from their paired account?"""
    said = map(Party, known(event).sources)
    return not event.is_own and any(source.origin == MEMBERS for source in said)


def of_turn(event: Delivery) -> list[str]:
    """The sources of all that the agent is handed for this event: it, its batch and its task."""
    collected = _of_followers(event) if event.batch_id else []
    is_dispatchers = event.task != rules.default_task(event)
    return parties.merge(
        known(event).sources, *collected, event.dispatcher_sources if is_dispatchers else ()
    )


def of_files(event: Delivery) -> list[str]:
    """A file that a member sends may be anyone's work, so it is their chat's, as a quotation is."""
    if not is_members(event):
        return list(known(event).sources)
    chat, _ = _parties(event, event.target.sender.origin(event.envelope))
    return parties.merge(event.sources, [chat])


def _of_followers(leader: Delivery) -> list[list[str]]:
    routed = leader.followers.exclude(audience="").values_list("sources", flat=True)
    others = leader.followers.filter(audience="").select_related("target").defer("body")
    return [*routed, *(known(each).sources for each in others.iterator(chunk_size=5))]


def of_all(events: QuerySet[Delivery]) -> list[str]:
    """Reads no payload, so an event that was never routed counts as any of its target's."""
    rows = [*events.order_by().values_list("target", "sources")]
    unread = Target.objects.filter(pk__in={target for target, sources in rows if not sources})
    return parties.merge(*(sources for _, sources in rows), map(_anyone_at, unread))


def _anyone_at(target: Target) -> Party:
    sender = Party.target(target.pk)
    return sender.at(Place.THREAD, SEVERAL) if target.sender.keeps_senders_apart else sender


def _parties(event: Delivery, origin: wire.Origin) -> tuple[Party, Party]:
    """Its source and its audience."""
    sender = _sender(event)
    if origin.is_relayed and (chat := _allowed_chat_named(event, origin)):
        origin = chat.origin
    if origin.chat:
        chat_party = sender.at(Place.CHAT, origin.chat)
        return chat_party, chat_party if _outsiders_hear(event, origin) else MEMBERS
    if origin.thread:
        mailbox = event.target.connection
        if mailbox and (address := mails.address_of(event, [mailbox])):
            return (readers := address.audience()), readers
        return mails.thread_party(event, origin.thread), MEMBERS
    if origin.is_relayed:
        # One that names chats holds some chat's words, which no share passes to another chat.
        kind = Place.THREAD if origin.chats_named else Place.EVENT
        return sender.at(kind, _short(event.event_id)), MEMBERS
    return sender, MEMBERS


def _allowed_chat_named(event: Delivery, origin: wire.Origin) -> wire.Chat | None:
    if len(origin.chats_named) != 1:
        return None
    named = (chat for chat in _allowed_chats(event) if str(chat) in origin.chats_named)
    return next(map(wire.Chat, named), None)


def _outsiders_hear(event: Delivery, origin: wire.Origin) -> bool:
    """Nobody does in a chat to which navi has no bot to write."""
    if origin.only_reader and Audiences(event.workspace).is_members(origin.only_reader):
        return False
    kind = event.target.sender.answered_through
    return event.target.is_bot or event.workspace.connections.filter(kind=kind).exists()


def _allowed_chats(event: Delivery) -> set[int]:
    stored = event.workspace.connections.filter(kind=Connection.Kind.TELEGRAM)
    return {chat for bot in connections.of_type(TelegramBot, stored).values() for chat in bot.chats}


def _take_as_members(event: Delivery, writing: wire.Writing, chat: Party) -> None:
    """A viewer gives the agent no orders, so their words stay outside text."""
    member = chat_accounts.member_behind(event.workspace, writing.account)
    if not (member and member.may_respond):
        return
    is_private = event.audience == MEMBERS
    event.wanted_session = _session_replied_to(event, writing, member) if is_private else None
    said = MEMBERS if is_private else MEMBERS.at(Place.CHAT, chat.place_name)
    # A notification that they reply to has its session's sources. Any other message is the chat's.
    quoted = event.wanted_session.sources if event.wanted_session else [chat] * bool(writing.quoted)
    event.sources = parties.merge([said], quoted)


def _session_replied_to(
    event: Delivery, writing: wire.Writing, member: Membership
) -> Session | None:
    if not writing.quoted_id:
        return None
    # A message's id is unique only within its chat, and each member has their own.
    copies = OutboxMessage.objects.filter(
        channel__connection=event.target.connection_id,
        channel__user=member.user_id,
        remote_id=writing.quoted_id,
        folded=None,
    )
    # A personal bot also carries the notifications of its person's shared workspaces.
    sessions = Session.objects.of(event.workspace_id)
    return sessions.filter(pk__in=copies.values("notification__session")).first()


def _sender(event: Delivery) -> Party:
    return Party.target(event.target_id)


def _short(text: str) -> str:
    return Delivery.digest_of(text)[:24]
