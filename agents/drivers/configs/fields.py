"""The types of the fields. A list or mapping may also be given as lines."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    SecretStr,
)

from agents.drivers import request_patterns
from agents.drivers.ssh_patterns import clean_pattern
from agents.network.addresses import web_host
from agents.text import unix_newlines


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


def split_words(value: Any) -> Any:
    return _trimmed(value).replace(",", " ").split() if isinstance(value, str) else value


def split_pairs(separator: str) -> Callable[[Any], Any]:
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


def check_scopes(scopes: list[str]) -> list[str]:
    if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in scopes):
        raise ValueError("Each scope is one word of ASCII, with no quotes.")
    return scopes


def clean_issuer(typed: str) -> str:
    if typed.lower() in ("", "google", "microsoft"):
        return typed.lower()
    if not re.fullmatch(r"(?i)https?://[^\s?#@\\]+", typed) or not typed.isascii():
        raise ValueError("Write google, microsoft, or the URL of an OAuth issuer.")
    return _web_url(typed)


Text = Annotated[str, BeforeValidator(_trimmed)]
Secret = Annotated[SecretStr, BeforeValidator(_trimmed)]
Lines = Annotated[list[Text], BeforeValidator(_lines)]
Words = Annotated[list[Text], BeforeValidator(split_words)]
Patterns = Annotated[
    Lines, AfterValidator(lambda typed: [*dict.fromkeys(map(clean_pattern, typed))])
]
RequestPatterns = Annotated[
    Lines,
    AfterValidator(lambda typed: [*dict.fromkeys(map(request_patterns.clean_pattern, typed))]),
]
WebUrl = Annotated[Text, AfterValidator(_web_url)]
Headers = Annotated[dict[Text, Secret], BeforeValidator(split_pairs(":")), AfterValidator(_headers)]
Security = Annotated[
    Literal["tls", "starttls", "none"], BeforeValidator(lambda typed: str(typed).strip().lower())
]
