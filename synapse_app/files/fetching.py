"""Gets the bytes of an event's file from where its scheme said that they are."""

from dataclasses import dataclass, replace
from functools import cached_property

from agents.drivers import telegram
from agents.drivers.configs import SlackBot
from agents.readers.files.attached import MAX_BYTES, TOO_LARGE, Attached
from agents.tools import ToolError, Unreachable
from sessions_app.connections import connections
from synapse_app import wire
from synapse_app.models import Attachment, Delivery
from synapse_app.outbound import chats
from synapse_app.targets import bot_webhooks
from synapse_app.wire import content


@dataclass
class Fetcher:
    event: Delivery
    _in_body: list[Attached] | None = None

    def fetch(self, file: Attachment) -> Attached:
        """Raises Unreachable if another try may work, and else ToolError."""
        known = Attached(file.name, size=file.size, charset=file.charset)
        if file.size > MAX_BYTES:
            return replace(known, problem=TOO_LARGE)
        ways = {wire.Telegram.name: self._from_telegram, wire.Slack.name: self._from_slack}
        return replace(known, content=ways.get(self.event.target.scheme, self._from_body)(file))

    def _from_telegram(self, file: Attachment) -> bytes:
        target = self.event.target
        if not (target.is_bot and (bot := bot_webhooks.bot_of(target))):
            raise ToolError("This target has no Telegram connection, whose token that takes.")
        try:
            return connections.bot_api(bot).download(file.address)
        except telegram.Refused as error:
            if error.status == 429:
                raise Unreachable(str(error), retry_after=error.retry_after) from None
            raise

    def _from_slack(self, file: Attachment) -> bytes:
        if (bot := self._slack_bot) is None:
            raise ToolError("There is no Slack connection for this team, whose token that takes.")
        return connections.slack_api(bot).download(file.address, size=file.size)

    @cached_property
    def _slack_bot(self) -> SlackBot | None:
        bots = connections.of_type(SlackBot, self.event.workspace.connections.all())
        address = chats.address_of(self.event, [*bots])
        return next((bots[c] for c in bots if address and c.pk == address.connection_id), None)

    def _from_body(self, file: Attachment) -> bytes:
        number, request = content.place_of(file.address, self.event.body)
        if self._in_body is None:
            self._in_body = content.read(request).files
        return self._in_body[number].content or b""
