"""What every transport provides."""

from abc import ABC, abstractmethod

from agents.drivers.configs import Config
from sessions_app.models import Approval, Channel, Notification, OutboxMessage
from sessions_app.notifications import copies, inbox, letters
from sessions_app.notifications.letters import Letter


class SendError(Exception):
    """Its message is shown to the user, so it holds no address, token or answer of the service."""

    def __init__(
        self, message: str, *, permanent: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.retry_after = retry_after


class Transport(ABC):
    patience = 24 * 60 * 60
    """The seconds for which a message is tried again."""
    failure_event = "outbox.send_failed"

    @abstractmethod
    def send(self, message: OutboxMessage) -> str:
        """Make one try, and return the service's id for the message, if any. Raises SendError."""

    def service(self, message: OutboxMessage) -> str:
        """Names what fails or limits navi as a whole. Its messages back off together."""
        return f"{message.transport}:{message.subscription_id or ''}"

    # Each of these is called in the transaction that records the outcome.

    def delivered(self, message: OutboxMessage) -> None:
        return

    def keeps_failing(self, message: OutboxMessage, why: str) -> None:
        return

    def failed(self, message: OutboxMessage, why: str) -> None:
        return


class ChannelTransport(Transport):
    config: type[Config]
    sent_buttons = False
    """`post` sets this, and then returns an id by which the message can be revised."""

    @abstractmethod
    def post(self, channel: Channel, letter: Letter) -> str:
        """Like `send`, for a letter that need not be in the outbox."""

    def send(self, message: OutboxMessage) -> str:
        if message.channel is None:
            raise SendError("The channel has been deleted.", permanent=True)
        letter = letters.of(message)
        return self.post(message.channel, letter)

    def service(self, message: OutboxMessage) -> str:
        return self.service_of(message.channel) if message.channel else super().service(message)

    def service_of(self, channel: Channel) -> str:
        return f"{channel.kind}:{channel.pk}"

    def delivered(self, message: OutboxMessage) -> None:
        if message.channel:
            self.works(message.channel)
        if self.sent_buttons and message.notification:
            # It may have been answered while the message was on its way.
            asked = Approval.objects.select_for_update(no_key=True)
            approval = asked.filter(pk=message.notification.approval_id or 0).first()
            if approval and approval.status != Approval.Status.PENDING:
                copies.revise(approval_ids=[approval.pk])
            told = Notification.objects.filter(pk=message.notification.pk)
            if told.select_for_update(no_key=True).values_list("outcome", flat=True).first():
                copies.send_anew(told)

    def works(self, channel: Channel) -> None:
        if Channel.objects.filter(pk=channel.pk).exclude(problem="").update(problem=""):
            inbox.settle(
                workspace_id=channel.user.workspace.pk, topic=copies.trouble_topic(channel.pk)
            )

    def keeps_failing(self, message: OutboxMessage, why: str) -> None:
        self.failed(message, why)

    def failed(self, message: OutboxMessage, why: str) -> None:
        if (channel := message.channel) and Channel.objects.filter(pk=channel.pk).update(
            problem=why
        ):
            inbox.tell_once(
                workspace_id=channel.user.workspace.pk,
                topic=copies.trouble_topic(channel.pk),
                message=f"Notifications are not reaching your channel “{channel}”. {why}",
                link=channel.get_absolute_url(),
            )
