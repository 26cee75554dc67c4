"""What navi needs to know of a Slack channel, and who hears what is posted there."""

import re
from pathlib import Path
from urllib.parse import urlencode

from django.conf import settings
from pydantic import Field, SecretStr, field_validator

from agents.drivers.configs import Config, Secret, SlackBot, Text
from agents.drivers.slack import SlackApi
from sessions_app.models import Channel
from sessions_app.trust.parties import MEMBERS, Party, Place

MANIFEST = Path(__file__).with_name("manifest.json")
HEARS_ALL = (
    "Everybody in that Slack channel will hear what members hear: each notification, and the "
    "exact call of each approval."
)

_APP_TOKEN = re.compile(r"xapp-(?:\d+-)?(A[A-Z0-9]{1,29})-[\w-]+", re.ASCII)
# Alone, or in a link to the channel.
_CHANNEL_ID = re.compile(r"(?:https://\S+/)?([CG][A-Z0-9]{8,20})(?:[/?]\S*)?", re.ASCII)


class SlackChannel(Config):
    CREDENTIALS = ("token", "app_token")

    channel: Text = Field(description="A link to the channel, or its id, such as C0123456789.")
    token: Secret = Field(description="The Bot User OAuth Token, which begins with xoxb-.")
    app_token: Secret = Field(description="An app-level token, which begins with xapp-.")
    private: bool = Field(
        True, description="Switch it off, and the channel hears only what is shared with it."
    )

    @field_validator("channel")
    @classmethod
    def _check_channel(cls, typed: str) -> str:
        # A name such as "general" would pass for an id in capitals, but an id has a digit.
        spelt = typed.upper() if re.fullmatch(r"\w\d\w+", typed) else typed
        if not (found := _CHANNEL_ID.fullmatch(spelt)):
            raise ValueError("Give a link to the channel, or its id. Its name is not enough.")
        return found[1]

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(r"xoxb-[\w-]+", token.get_secret_value(), re.ASCII):
            raise ValueError("A bot token begins with xoxb-.")
        return token

    @field_validator("app_token")
    @classmethod
    def _check_app_token(cls, token: SecretStr) -> SecretStr:
        if not _APP_TOKEN.fullmatch(token.get_secret_value()):
            raise ValueError("An app-level token begins with xapp-1-A.")
        return token

    @property
    def app_id(self) -> str:
        found = _APP_TOKEN.fullmatch(self.app_token.get_secret_value())
        assert found
        return found[1]

    @property
    def api(self) -> SlackApi:
        return SlackApi(SlackBot(token=self.token, team_id=""), settings.NAVI_SLACK_API_BASE)


def of(channel: Channel) -> SlackChannel:
    return SlackChannel.model_validate_json(channel.config)


def audience_of(channel: Channel) -> Party:
    """Its readers count as members if an owner says so. Otherwise it is a chat like any other."""
    config = of(channel)
    chat = Party(f"channel:{channel.pk}").at(
        Place.CHAT, f"slack:{channel.slack_team}:{config.channel}"
    )
    return MEMBERS if config.private else chat


def new_app_url() -> str:
    """Where Slack offers to make an app from the manifest."""
    query = {"new_app": 1, "manifest_json": " ".join(MANIFEST.read_text().split())}
    return f"https://api.slack.com/apps?{urlencode(query)}"
