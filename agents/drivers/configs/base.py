import json
import re
from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    SecretStr,
)

# Hiding a value such as "1" or "true" would garble a message and protect nothing.
_SHORTEST_SECRET = 6


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    CREDENTIALS: ClassVar[tuple[str, ...]] = ()
    """The fields that are never shown again."""
    DESTINATION: ClassVar[tuple[str, ...]] = ()
    """The fields that say who is handed the credentials."""
    EXEMPTIONS: ClassVar[tuple[str, ...]] = ()
    """The fields that list what needs no approval there."""

    @property
    def destination(self) -> list[Any]:
        return [getattr(self, name) for name in self.DESTINATION]

    @property
    def stored_credentials(self) -> list[str]:
        return [name for name in self.CREDENTIALS if getattr(self, name)]

    def shown(self) -> dict[str, Any]:
        """JSON data without the credentials."""
        return self.model_dump(exclude={*self.CREDENTIALS})

    def revealed(self) -> dict[str, Any]:
        """JSON data with the credentials in the clear, to encrypt and store."""
        return json.loads(json.dumps(self.model_dump(), default=SecretStr.get_secret_value))

    def redact(self, text: str) -> str:
        """Take this connection's credentials out of a message that someone else wrote."""
        for secret in sorted(self._secrets(), key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return text

    def _secrets(self) -> Iterator[str]:
        for _, field in self:
            for value in field.values() if isinstance(field, dict) else [field]:
                if isinstance(value, SecretStr):
                    yield re.sub(r"(?i)^(bearer|token|basic) +", "", value.get_secret_value())
