"""Tells the sender of a voice note that it was not heard, through the outbox."""

from django.db.models import F, Value
from django.db.models.functions import Replace
from django.utils import timezone

from agents.tools import ToolError, Unreachable
from sessions_app.live import stream
from sessions_app.models import OutboxMessage
from sessions_app.notifications.transports import SendError, Transport
from sessions_app.queue.wakeups import wake
from synapse_app.models import Attachment, Delivery
from synapse_app.outbound import chats

NOT_HEARD = "Sorry, I could not listen to your voice message. Please send it as text."
TELLS_SENDER = "navi tells its sender so."
"""Ends the `problem` of such a file, where the agent and the receipt read it."""


def queue(delivery: Delivery, unheard: list[Attachment]) -> None:
    """Call it in a transaction. Nothing is queued if no bot can write to the event's chat."""
    if (address := chats.address_of(delivery, [*delivery.workspace.connections.all()])) is None:
        return
    OutboxMessage.objects.create(
        workspace_id=delivery.workspace_id,
        transport="chat",
        payload={"address": address.as_json(), "delivery": delivery.pk},
        due_at=timezone.now(),
    )
    for file in unheard:
        delivery.files.filter(pk=file.pk).update(problem=f"{file.problem} {TELLS_SENDER}")
    wake(OutboxMessage)


def has_told(delivery: Delivery) -> bool:
    return (
        bool(delivery.file_count) and delivery.files.filter(problem__endswith=TELLS_SENDER).exists()
    )


class ChatNotice(Transport):
    patience = 60 * 60

    def service(self, message: OutboxMessage) -> str:
        return f"chat:{message.payload['address']['connection_id']}"

    def send(self, message: OutboxMessage) -> str:
        address = chats.Address.from_json(message.payload["address"])
        if (bot := message.workspace.connections.filter(pk=address.connection_id).first()) is None:
            raise SendError("The bot's connection is gone.", permanent=True)
        try:
            chats.send(bot, address, NOT_HEARD)
        except Unreachable as error:
            raise SendError(str(error), retry_after=error.retry_after) from None
        except ToolError as error:
            raise SendError(str(error), permanent=True) from None
        return ""

    def failed(self, message: OutboxMessage, why: str) -> None:
        instead = Value(f"Telling its sender so has failed. {why}")
        Attachment.objects.filter(delivery=message.payload["delivery"]).update(
            problem=Replace(F("problem"), Value(TELLS_SENDER), instead)
        )
        stream.changed(message.workspace_id, "deliveries")
