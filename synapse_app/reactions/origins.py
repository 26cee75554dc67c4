"""Whose words an event holds, and who would hear an answer to it."""

from typing import Any

from sessions_app.models import Connection, OutboxMessage, Session
from sessions_app.toolbox import ToolContext
from synapse_app import wire
from synapse_app.models import Delivery
from synapse_app.targets import bot_webhooks

CHAT_KINDS = (Connection.Kind.TELEGRAM, Connection.Kind.SLACK)


def of(delivery: Delivery) -> dict[str, Any]:
    """The fields that record this. The clock's events are made with theirs."""
    target = delivery.target
    if target.scheme == wire.Slack.name:
        return {"others_listen": True}
    if not (bot := bot_webhooks.bot_of(target)):
        return {}
    update = delivery.envelope["payload"]
    chat = wire.chat_of(update)
    is_private = bool(chat and chat.id == bot.owner_id and not chat.business_connection_id)
    from_owner = bool(wire.telegram.words_of(update, author=bot.owner_id))
    return {
        "from_owner": from_owner,
        "others_listen": not is_private,
        "wanted_session": _session_replied_to(delivery) if from_owner and is_private else None,
    }


def may_remember(context: ToolContext) -> bool:
    """A run that can answer somebody else gets no notes or history, unless they are shared."""
    if not any(connection.kind in CHAT_KINDS for connection in context.all_connections):
        return True
    heard = Delivery.objects.filter(session=context.session, others_listen=True)
    return not heard.filter(target__shares_memory=False).exists()


def may_join(delivery: Delivery, session: Session) -> bool:
    """What a session has read from memory must not reach a stranger who comes later."""
    return not (session.holds_memory and delivery.others_listen) or delivery.target.shares_memory


def _session_replied_to(delivery: Delivery) -> Session | None:
    quoted = wire.text_at(delivery.envelope, "payload.message.reply_to_message.message_id")
    if not quoted:
        return None
    copies = OutboxMessage.objects.filter(
        channel__connection=delivery.target.connection_id, remote_id=quoted, folded=None
    )
    return Session.objects.filter(pk__in=copies.values("notification__session")).first()
