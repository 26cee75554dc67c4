"""What each kind of connection needs to know. A list or mapping may also be given as lines."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from agents.drivers import request_patterns
from agents.drivers.ssh_keys import clean_host_key, clean_private_key
from agents.drivers.ssh_patterns import allows, clean_pattern, for_any_shell, without_redirections
from agents.network.addresses import web_host
from agents.readers.addresses import sendable
from agents.text import unix_newlines

BOT_TOKEN = re.compile(r"[0-9]+:[A-Za-z0-9_-]+")

# Hiding a value such as "1" or "true" would garble a message and protect nothing.
_SHORTEST_SECRET = 6


def _trimmed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if "\x00" in value:
        raise ValueError("This must not contain a NUL character.")
    return value.replace("\N{BYTE ORDER MARK}", "").strip()


def _lines(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [line for line in unix_newlines(_trimmed(value)).split("\n") if line.strip()]


def _words(value: Any) -> Any:
    return _trimmed(value).replace(",", " ").split() if isinstance(value, str) else value


def _pairs(separator: str) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        pairs = [line.split(separator, 1) for line in _lines(value)]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"Write each line as name{separator}value.")
        return dict(pairs)

    return parse


def clean_address(typed: str) -> str:
    """A host name or IP address in the form that a resolver takes. Raises ValueError."""
    address = _trimmed(typed).strip("[]").lower()
    with suppress(ValueError):
        return str(ip_address(address))
    with suppress(UnicodeError):
        if re.fullmatch(r"[a-z0-9_.-]{1,253}", name := address.encode("idna").decode()):
            return name
    raise ValueError("Give only a host name or IP address, without a user, port or ssh://.")


def _web_url(url: str) -> str:
    web_host(url)
    if "@" in urlsplit(url).netloc:
        raise ValueError("Put the credentials in an Authorization header, not in the URL.")
    return url


def _headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
            raise ValueError("A header's name takes only letters, digits and hyphens.")
        if not re.fullmatch(r"[ -~]*", value.get_secret_value()):
            raise ValueError(f"The value of {name} must be one line of ASCII text.")
    return headers


def _scopes(scopes: list[str]) -> list[str]:
    if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in scopes):
        raise ValueError("Each scope is one word of ASCII, with no quotes.")
    return scopes


def _issuer(typed: str) -> str:
    if typed.lower() in ("", "google", "microsoft"):
        return typed.lower()
    if not re.fullmatch(r"(?i)https?://[^\s?#@\\]+", typed) or not typed.isascii():
        raise ValueError("Write google, microsoft, or the URL of an OAuth issuer.")
    return _web_url(typed)


Text = Annotated[str, BeforeValidator(_trimmed)]
Secret = Annotated[SecretStr, BeforeValidator(_trimmed)]
Lines = Annotated[list[Text], BeforeValidator(_lines)]
Words = Annotated[list[Text], BeforeValidator(_words)]
Patterns = Annotated[
    Lines, AfterValidator(lambda typed: [*dict.fromkeys(map(clean_pattern, typed))])
]
RequestPatterns = Annotated[
    Lines,
    AfterValidator(lambda typed: [*dict.fromkeys(map(request_patterns.clean_pattern, typed))]),
]
WebUrl = Annotated[Text, AfterValidator(_web_url)]
Headers = Annotated[dict[Text, Secret], BeforeValidator(_pairs(":")), AfterValidator(_headers)]
Security = Annotated[
    Literal["tls", "starttls", "none"], BeforeValidator(lambda typed: str(typed).strip().lower())
]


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


def _chat_id(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"-?[0-9]+", value.strip()):
        raise ValueError("A chat id is a number, negative for a group. An @name will not do.")
    return value


class TelegramBot(Config):
    CREDENTIALS = ("token",)

    token: Secret = Field(description="The token that @BotFather gave you.")
    allowed_chats: Annotated[
        list[Annotated[int, BeforeValidator(_chat_id)]],
        BeforeValidator(_words),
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
    env: Annotated[dict[Text, Secret], BeforeValidator(_pairs("="))] = Field(
        {}, description="Environment variables, as NAME=value. Credentials belong here."
    )

    @field_validator("env")
    @classmethod
    def _check_names(cls, env: dict[str, SecretStr]) -> dict[str, SecretStr]:
        if not all(re.fullmatch(r"[^\s=]+", name) for name in env):
            raise ValueError("A variable's name must be one word, with no “export” before it.")
        return env


class SignsIn(Config):
    """One that can sign in with OAuth. Its tokens are no settings, and are stored apart."""

    oauth_client_id: Text = Field(
        "", description="For a sign-in, the id of a client that you have registered for navi."
    )
    oauth_client_secret: Secret = Field(SecretStr(""), description="If that client has a secret.")
    oauth_scopes: Annotated[Words, AfterValidator(_scopes)] = Field(
        [], description="What the sign-in asks for. Leave it empty for what the service suggests."
    )

    @property
    def sign_in_terms(self) -> list[Any]:
        """A sign-in ends when one of these changes."""
        return [self.destination, self.oauth_client_id, self.oauth_scopes]

    def with_token(self, token: str) -> Self:
        """A copy for the driver, with the access token in the place of its usual credential."""
        raise NotImplementedError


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


class HttpApi(Config):
    CREDENTIALS = ("headers",)
    DESTINATION = ("url",)
    EXEMPTIONS = ("safe_requests",)

    url: WebUrl = Field(description="The base URL. The agent can read everything under it.")
    headers: Headers = Field(
        {}, description="Sent with each request, as Name: value. Credentials belong here."
    )
    description: Text = Field(
        "", max_length=1000, description="Tells the agent what is there, and at which paths."
    )
    time_limit: int = Field(30, ge=1, le=600, description="Seconds that one request may take.")
    safe_requests: RequestPatterns = Field(
        [],
        description="Requests that need no approval, as a method and a path in which * stands for "
        "one plain segment.",
    )

    @field_validator("url")
    @classmethod
    def _check_base(cls, url: str) -> str:
        if re.search(r"[?#\s]", url) or not url.isprintable():
            raise ValueError("A base URL ends with its path. Put a key in a header.")
        return url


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
    oauth_issuer: Annotated[Text, AfterValidator(_issuer)] = Field(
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


class Feed(Config):
    CREDENTIALS = ("headers",)
    DESTINATION = ("url",)
    LEAST_PUBLIC_INTERVAL: ClassVar[int] = 60

    url: WebUrl = Field(description="An RSS, Atom or JSON feed, or a page to watch for changes.")
    headers: Headers = Field({}, description="For a private feed, as Name: value.")
    interval: int = Field(
        600,
        ge=5,
        le=7 * 24 * 3600,
        description="Seconds between two looks: 60 or more, or 5 at a private address.",
    )

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if not url.isprintable():
            raise ValueError("The URL holds a line break or an invisible character.")
        return url
