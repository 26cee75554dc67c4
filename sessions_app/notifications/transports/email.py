"""Mail, through Django's backend and EMAIL_URL. It only ever links to a page."""

import smtplib

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.core.validators import validate_email
from pydantic import Field, field_validator

from agents.drivers.configs import Config, Text
from agents.text import clip
from sessions_app.models import Channel, OutboxMessage
from sessions_app.notifications.letters import Letter
from sessions_app.notifications.transports.base import ChannelTransport, SendError

NOT_SET_UP = "navi cannot send mail: EMAIL_URL is not set."


class MailAddress(Config):
    DESTINATION = ("address",)

    address: Text = Field(description="It gets a code, and nothing else until you enter that.")

    @field_validator("address")
    @classmethod
    def _check(cls, address: str) -> str:
        try:
            validate_email(address)
        except ValidationError:
            raise ValueError("Give one mail address, such as ada@example.org.") from None
        return address


class Email(ChannelTransport):
    config = MailAddress

    def send(self, message: OutboxMessage) -> str:
        if message.channel and not message.channel.is_confirmed:
            raise SendError("The address has not been confirmed.", permanent=True)
        return super().send(message)

    def post(self, channel: Channel, letter: Letter) -> str:
        if not settings.EMAIL_URL:
            raise SendError(NOT_SET_UP, permanent=True)
        opening = " ".join(letter.text.strip().partition("\n")[0].split())
        mail = EmailMessage(
            subject=f"{letter.title}: {clip(opening, 120)}",
            body=f"{letter.text}\n\n{letter.link}".strip(),
            to=[MailAddress.model_validate_json(channel.config).address],
            # So that no out-of-office reply comes back, and starts a reaction.
            headers={"Auto-Submitted": "auto-generated", "X-Navi-Notification": "1"},
        )
        try:
            mail.send()
        except smtplib.SMTPRecipientsRefused as error:
            raise _refusal(min(code for code, _ in error.recipients.values())) from None
        except smtplib.SMTPResponseException as error:
            raise _refusal(error.smtp_code) from None
        except OSError as error:
            raise SendError(f"The mail server failed ({type(error).__name__}).") from None
        return ""


def _refusal(code: int) -> SendError:
    return SendError(f"The mail server answered {code}.", permanent=code >= 500)
