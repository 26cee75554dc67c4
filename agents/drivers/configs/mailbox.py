from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
)

from agents.drivers.configs.fields import Security, Text, clean_address, clean_issuer
from agents.drivers.configs.sign_in import SignsIn
from agents.readers.addresses import sendable

_NOT_GIVEN = SecretStr("")


class Mailbox(SignsIn):
    CREDENTIALS = ("password", "oauth_client_secret")
    DESTINATION = (
        *("host", "port", "security"),
        *("smtp_host", "smtp_port", "smtp_security"),
        "oauth_issuer",
    )

    host: Annotated[str, AfterValidator(clean_address)] = Field(description="The IMAP server.")
    port: int = Field(993, ge=1, le=65535, description="993 for tls, 143 for the others.")
    security: Security = Field("tls", description="With none, the password travels in the clear.")
    username: Text = Field(min_length=1, pattern=r"^[^\r\n]*$", description="Often the address.")
    oauth_issuer: Annotated[Text, AfterValidator(clean_issuer)] = Field(
        "", description="To sign in with no password: google, microsoft, or an issuer's URL."
    )
    password: SecretStr = Field(
        _NOT_GIVEN,
        validate_default=True,
        description="An app password, where the provider has them.",
    )
    folder: Text = Field("INBOX", min_length=1, description="The one folder that is read.")
    interval: int = Field(30, ge=1, le=3600, description="Seconds between two looks.")
    smtp_host: Annotated[Text, AfterValidator(lambda typed: typed and clean_address(typed))] = (
        Field("", description="With it the agent can draft answers. It takes the same login.")
    )
    smtp_port: int = Field(465, ge=1, le=65535, description="465 for tls, 587 for starttls.")
    smtp_security: Security = Field("tls", description="How answers travel to that server.")
    sender_address: Text = Field("", description="Needed only if the username is no address.")
    sender_name: Text = Field("", max_length=100, description="Shown beside the address.")

    @property
    def sign_in_terms(self) -> list[Any]:
        return [*super().sign_in_terms, self.username]

    @property
    def xoauth2(self) -> bytes:
        """What IMAP and SMTP are sent, by a copy that `with_token` made."""
        token = self.password.get_secret_value()
        return f"user={self.username}\x01auth=Bearer {token}\x01\x01".encode()

    def with_token(self, token: str) -> Self:
        return self.model_copy(update={"password": SecretStr(token)})

    @field_validator("password", mode="before")
    @classmethod
    def _need_password(cls, password: Any, info: ValidationInfo) -> Any:
        if password is _NOT_GIVEN and not info.data.get("oauth_issuer"):
            raise ValueError("The password is missing.")
        return password

    @field_validator("oauth_issuer")
    @classmethod
    def _need_client(cls, issuer: str, info: ValidationInfo) -> str:
        if issuer in ("google", "microsoft") and not info.data.get("oauth_client_id"):
            raise ValueError(f"Register a client at {issuer.title()}, and give its id too.")
        return issuer

    @field_validator("sender_address")
    @classmethod
    def _check_sender(cls, typed: str) -> str:
        if typed and not sendable(typed):
            raise ValueError("Give one mail address, such as ada@example.org.")
        return sendable(typed)

    @field_validator("sender_name")
    @classmethod
    def _one_line(cls, typed: str) -> str:
        return " ".join(typed.split())
