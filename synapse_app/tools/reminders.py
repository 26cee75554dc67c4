"""A reminder is a follow-up or a schedule that somebody asked for, in a chat or in the app.

It remembers where that was. If the model then answers it in plain text, navi makes the call that
the model left out. Like any other call, that one asks where it must, and is made at most once.
"""

from contextlib import suppress
from typing import Any

from agents.drivers.configs import TelegramBot
from agents.tools import Arguments, ToolError, read_object
from sessions_app.connections import connections
from sessions_app.models import ToolCall
from sessions_app.toolbox import ToolContext
from sessions_app.tools.reach import admin_connections
from sessions_app.trust.parties import MEMBERS
from synapse_app import wire
from synapse_app.models import Delivery
from synapse_app.outbound import chats
from synapse_app.outbound.chats import Address
from synapse_app.reactions import ordering
from synapse_app.routing import keys, origins
from synapse_app.tools import reply


def asker(context: ToolContext, arguments: Arguments) -> dict[str, Any]:
    """The fields that say who waits for a schedule that this run sets. For an alert, nobody."""
    if not context.run.unattended:
        return {"is_reminder": True}
    events = _events(context)
    addresses: dict[Address, list[str]] = {}
    for event in events:
        if address := chats.address_of(event, context.connections) or _relayed(event, context):
            addresses.setdefault(address, []).append(event.event_id)
    if addresses:
        which = arguments if len(addresses) > 1 else {}
        chat = reply.meant(which, addresses, otherwise="Nothing was set.")
        return {"is_reminder": True, "chat": chat.as_json()}
    return {"is_reminder": any(each.is_reminder or origins.is_members(each) for each in events)}


def call_to_answer(context: ToolContext, text: str) -> tuple[str, Arguments] | None:
    """The tool and the arguments that take a plain answer to whoever asked, unless they have one.

    The members get it if no bot can write to the chat any more.
    """
    event = next((each for each in _events(context) if each.is_reminder), None)
    if event is None:
        return None
    can_reply = "reply" in context.profile.tools
    chat = chats.address_of(event, context.connections) if can_reply else None
    runs = [context.run, *context.run.earlier_runs()]
    # One that was denied counts too, or navi would ask again for what the owner has refused.
    tried = ToolCall.objects.filter(run__in=runs).exclude(started_at=None, approval=None)
    if any(_is_answer(call, chat, context) for call in tried):
        return None
    if chat is None:
        return "notify", {"message": text}
    return "reply", {"text": text, "event_id": event.event_id}


def _events(context: ToolContext) -> list[Delivery]:
    own = Delivery.objects.filter(run=context.run).select_related("target").defer("body")
    return list(own.order_by("-id")[: ordering.MOST_IN_ONE_RUN])


def _relayed(event: Delivery, context: ToolContext) -> Address | None:
    """The Telegram chat of an event from the hub, if `tgclient` could answer it."""
    if not (event.target.is_hub and "tgclient" in context.profile.tools and keys.is_chat(event)):
        return None
    for connection, bot in connections.of_type(TelegramBot, admin_connections(context)).items():
        for chat in map(wire.Chat, bot.chats):
            if chat.origin.chat == keys.own_key(event):
                exact = wire.chat_of(event.envelope.get("payload"))
                place = exact if exact and exact.origin == chat.origin else chat
                return Address(connection.pk, place, str(event.target_id))
    return None


def _is_answer(call: ToolCall, chat: Address | None, context: ToolContext) -> bool:
    if call.name == "notify":
        return call.completed and (not chat or chat.audience(context.audiences) == MEMBERS)
    if call.name == "tgclient" and chat and isinstance(chat.place, wire.Chat):
        with suppress(ToolError):
            return str(read_object(call.arguments).get("chat_id")).strip() == str(chat.place.id)
    return call.name == "reply" and chat is not None
