import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
)

from agents.drivers.configs.base import Config
from agents.drivers.configs.fields import Secret, Text, split_words

BOT_TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")


def _chat_id(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"-?[0-9]+", value.strip()):
        raise ValueError("A chat id is a number, negative for a group. An @name will not do.")
    return value


class TelegramBot(Config):
    CREDENTIALS = ("token",)

    token: Secret = Field(description="The token that @BotFather gave you.")
    allowed_chats: Annotated[
        list[Annotated[int, BeforeValidator(_chat_id)]],
        BeforeValidator(split_words),
        AfterValidator(lambda chats: [*dict.fromkeys(chats)]),
    ] = Field([], description="The ids of the only chats that the bot hears and writes to.")
    owner_id: int | None = Field(
        None, ge=1, description="Your own Telegram account. Its messages count as your words."
    )

    @property
    def chats(self) -> list[int]:
        """The allowed chats, and the owner's."""
        return [*dict.fromkeys([*self.allowed_chats, *filter(None, [self.owner_id])])]

    @field_validator("token")
    @classmethod
    def _read_token(cls, pasted: SecretStr) -> SecretStr:
        token = pasted.get_secret_value().removeprefix("bot")
        if not BOT_TOKEN.fullmatch(token):
            raise ValueError("A bot token is a number, a colon and a code, like 123456:ABC-def.")
        return SecretStr(token)

    @property
    def id(self) -> str:
        """The bot's own number, which a new token for it keeps."""
        return self.token.get_secret_value().partition(":")[0]


class SlackBot(Config):
    CREDENTIALS = ("token",)

    token: Secret = Field(description="The app's Bot User OAuth Token, with chat:write.")
    team_id: Text = Field("", description="The workspace's id. Needed only if you have several.")

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"xox[\w.-]+", token.get_secret_value(), re.ASCII):
            raise ValueError("A bot token begins with xoxb-.")
        return token
