from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from agents.drivers.configs.base import Config
from agents.drivers.configs.fields import Lines, Patterns, Secret, Text, clean_address
from agents.drivers.ssh_keys import clean_host_key, clean_private_key
from agents.drivers.ssh_patterns import allows, for_any_shell, without_redirections


class SshHost(Config):
    CREDENTIALS = ("private_key", "password")
    DESTINATION = ("address", "port", "host_key")
    EXEMPTIONS = ("safe_commands", "safe_patterns")

    address: Annotated[str, AfterValidator(clean_address)] = Field(
        description="A host name or IP address."
    )
    port: int = Field(22, ge=1, le=65535, description="The port that sshd listens on.")
    username: Text = Field(min_length=1, description="The account that runs the commands.")
    private_key: Secret = Field(SecretStr(""), description="A private key with no passphrase.")
    password: SecretStr = Field(SecretStr(""), description="Needed only if there is no key.")
    host_key: Annotated[str, AfterValidator(clean_host_key)] = Field(
        description="The host's public key. A host that shows another one is refused."
    )
    time_limit: int = Field(60, ge=1, le=3600, description="Seconds that one command may take.")
    safe_commands: Lines = Field([], description="Exact commands that need no approval.")
    safe_patterns: Patterns = Field(
        [],
        description="Commands that need no approval, where * stands for one word that is no "
        "option. Each stage of a pipe must match one.",
    )

    @field_validator("private_key")
    @classmethod
    def _read_key(cls, key: SecretStr) -> SecretStr:
        return SecretStr(clean_private_key(key.get_secret_value())) if key else key

    @model_validator(mode="after")
    def _need_credential(self) -> Self:
        if not (self.private_key or self.password):
            raise ValueError("Give a private key or a password.")
        return self

    @property
    def account(self) -> str:
        return f"{self.username}@{self.address}" + ("" if self.port == 22 else f" port {self.port}")

    def is_safe(self, command: str) -> bool:
        is_listed = not {command, without_redirections(command)}.isdisjoint(self.safe_commands)
        return is_listed or allows(self.safe_patterns, command)

    def to_send(self, command: str) -> str:
        """A command that a person has listed or approved goes exactly as they saw it."""
        is_inferred = command not in self.safe_commands and self.is_safe(command)
        return for_any_shell(command) if is_inferred else command
