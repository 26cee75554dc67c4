"""Telegram: writes to a person's own chat with a bot, as plain text."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from agents.drivers import telegram
from agents.drivers.configs import Config, TelegramBot, Text
from agents.tools import ToolError
from sessions_app.connections import connections
from sessions_app.consent import buttons
from sessions_app.models import Channel, Level, OutboxMessage
from sessions_app.notifications import letters
from sessions_app.notifications.letters import Letter
from sessions_app.notifications.transports import web
from sessions_app.notifications.transports.base import ChannelTransport, SendError
from sessions_app.workspaces import chat_accounts


class PairedBot(Config):
    bot: Text = Field("", description="The name of a paired bot. Needed only if you have several.")


class Telegram(ChannelTransport):
    config = PairedBot

    def send(self, message: OutboxMessage) -> str:
        if not (message.channel and message.remote_id):
            return super().send(message)
        edit = {"message_id": int(message.remote_id)}
        self._call("editMessageText", message.channel, letters.of(message), edit)
        return message.remote_id

    def post(self, channel: Channel, letter: Letter) -> str:
        return str(self._call("sendMessage", channel, letter, {})["message_id"])

    def _call(self, method: str, channel: Channel, letter: Letter, more: dict[str, Any]) -> Any:
        assert channel.connection and channel.user
        bot = TelegramBot.model_validate_json(channel.connection.config)
        head = "" if letter.title == letters.TITLES[Level.INFO] else f"{letter.title}\n"
        foot = f"\n\n{letter.link}" if letter.link else ""
        room = telegram.MAX_MESSAGE_UNITS - telegram.units(head + foot)
        text, decisions = letter.fitted(room, telegram.units)
        row = [
            {"text": label, "callback_data": token}
            for label, token in buttons.tokens(letter, channel, decisions).items()
        ]
        chat_id = chat_accounts.telegram_id_of(channel.user, channel.connection)
        request = more | {"chat_id": chat_id, "text": head + text + foot}
        if row:
            request["reply_markup"] = {"inline_keyboard": [row]}
        api = replace(connections.bot_api(bot), timeout=web.DEADLINE_SECONDS)
        try:
            return api.call_once(method, request)
        except telegram.Refused as error:
            permanent = error.status != 429
            raise SendError(
                str(error), permanent=permanent, retry_after=error.retry_after
            ) from None
        except ToolError as error:
            raise SendError(str(error)) from None
