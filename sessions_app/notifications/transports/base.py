"""What every transport provides."""

from abc import ABC, abstractmethod

from agents.drivers.configs import Config
from sessions_app.models import Channel, OutboxMessage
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

    def must_wait(self, message: OutboxMessage) -> bool:
        """Has another message to be sent first?"""
        return False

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

    @abstractmethod
    def post(self, channel: Channel, letter: Letter) -> str:
        """Like `send`, for a letter that need not be in the outbox.

        With an id, it is sent again to show the outcome of what it asked.
        """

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

    def works(self, channel: Channel) -> None:
        if Channel.objects.filter(pk=channel.pk).exclude(problem="").update(problem=""):
            inbox.settle(workspace_id=channel.home.pk, topic=copies.trouble_topic(channel.pk))

    def keeps_failing(self, message: OutboxMessage, why: str) -> None:
        self.failed(message, why)

    def failed(self, message: OutboxMessage, why: str) -> None:
        if (channel := message.channel) and Channel.objects.filter(pk=channel.pk).update(
            problem=why
        ):
            inbox.tell_once(
                workspace_id=channel.home.pk,
                topic=copies.trouble_topic(channel.pk),
                message=f"Notifications are not reaching your channel “{channel}”. {why}",
                link=channel.get_absolute_url(),
            )
