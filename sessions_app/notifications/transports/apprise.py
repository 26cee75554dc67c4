"""Any service that Apprise knows. Its URLs can reach any address, so only admins may use them."""

import logging
from typing import Any

from pydantic import Field, SecretStr, field_validator

from agents.drivers.configs import Config, Secret
from sessions_app.models import Channel, Level
from sessions_app.notifications.letters import Letter
from sessions_app.notifications.transports.base import ChannelTransport, SendError

# It logs URLs and the services' answers, and either may hold a credential.
logging.getLogger("apprise").disabled = True


class AppriseUrl(Config):
    CREDENTIALS = ("url",)

    url: Secret = Field(description="Such as pover://USER@TOKEN or discord://ID/TOKEN.")

    @field_validator("url")
    @classmethod
    def _check(cls, url: SecretStr) -> SecretStr:
        if _service(url) is None:
            raise ValueError("Apprise does not take this URL.")
        return url


class Apprise(ChannelTransport):
    config = AppriseUrl

    def post(self, channel: Channel, letter: Letter) -> str:
        import apprise

        if not channel.home.is_admin:
            raise SendError("Only admins can use Apprise.", permanent=True)
        service = _service(AppriseUrl.model_validate_json(channel.config).url)
        room = service.body_maxlen - len(letter.title + letter.link) - 6
        kinds = dict(zip(Level.values, ("info", "warning", "failure"), strict=True))
        if not apprise.Apprise(service).notify(
            title=letter.title,
            body=f"{letter.fitted(max(room, 50), len)[0]}\n\n{letter.link}".strip(),
            notify_type=apprise.NotifyType(kinds[letter.level]),
            body_format=apprise.NotifyFormat.TEXT,
        ):
            raise SendError("The service did not take the message.")
        return ""


def _service(url: SecretStr) -> Any:
    # Imported here, since it loads a module for each of its services.
    import apprise

    return apprise.Apprise.instantiate(url.get_secret_value())
