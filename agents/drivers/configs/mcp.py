import re
from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
)

from agents.drivers.configs.base import Config
from agents.drivers.configs.fields import Headers, Lines, Secret, Text, WebUrl, Words, split_pairs
from agents.drivers.configs.sign_in import SignsIn


class _McpConfig(Config):
    EXEMPTIONS = ("safe_tools",)

    time_limit: int = Field(60, ge=1, le=3600, description="Seconds that one call may take.")
    safe_tools: Words = Field(
        [], description="The server's own names of the tools that need no approval."
    )
    offered_tools: Words | None = Field(
        None, description="The only tools that the agent gets. Null is all, later ones too."
    )

    def offers(self, tool: str) -> bool:
        return self.offered_tools is None or tool in self.offered_tools


class McpStdioServer(_McpConfig):
    CREDENTIALS = ("env",)
    DESTINATION = ("command", "args")

    command: Text = Field(min_length=1, description="The program alone, without arguments.")
    args: Lines = Field([], description="Its arguments. No shell reads them.")
    env: Annotated[dict[Text, Secret], BeforeValidator(split_pairs("="))] = Field(
        {}, description="Environment variables, as NAME=value. Credentials belong here."
    )

    @field_validator("env")
    @classmethod
    def _check_names(cls, env: dict[str, SecretStr]) -> dict[str, SecretStr]:
        if not all(re.fullmatch(r"[^\s=]+", name) for name in env):
            raise ValueError("A variable's name must be one word, with no “export” before it.")
        return env


class McpHttpServer(SignsIn, _McpConfig):
    CREDENTIALS = ("headers", "oauth_client_secret")
    DESTINATION = ("url",)

    url: WebUrl = Field(description="The server's streamable HTTP endpoint.")
    headers: Headers = Field(
        {}, description="HTTP headers, as Name: value. Credentials belong here."
    )

    def with_token(self, token: str) -> Self:
        others = {n: value for n, value in self.headers.items() if n.lower() != "authorization"}
        bearer = {"Authorization": SecretStr(f"Bearer {token}")}
        return self.model_copy(update={"headers": others | bearer})


McpServer = McpStdioServer | McpHttpServer
