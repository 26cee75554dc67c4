from abc import abstractmethod
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
)

from agents.drivers.configs.base import Config
from agents.drivers.configs.fields import Secret, Text, Words, check_scopes


class SignsIn(Config):
    """One that can sign in with OAuth. Its tokens are no settings, and are stored apart."""

    oauth_client_id: Text = Field(
        "", description="For a sign-in, the id of a client that you have registered for navi."
    )
    oauth_client_secret: Secret = Field(SecretStr(""), description="If that client has a secret.")
    oauth_scopes: Annotated[Words, AfterValidator(check_scopes)] = Field(
        [], description="What the sign-in asks for. Leave it empty for what the service suggests."
    )

    @property
    def sign_in_terms(self) -> list[Any]:
        """A sign-in ends when one of these changes."""
        return [self.destination, self.oauth_client_id, self.oauth_scopes]

    @abstractmethod
    def with_token(self, token: str) -> Self:
        """A copy for the driver, with the access token in the place of its usual credential."""
