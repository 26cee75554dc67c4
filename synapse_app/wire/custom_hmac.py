"""A sender whose way of signing is described in the target's options."""

import base64
import re
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from synapse_app.wire import auth
from synapse_app.wire.body import raw
from synapse_app.wire.content import decompress, read_with_files
from synapse_app.wire.generic import HEADER_NAME, EventOptions, find, header_of
from synapse_app.wire.scheme import Scheme, new_id
from synapse_app.wire.types import AuthenticationFailed, Event, Malformed, Options, Request

_PLACEHOLDER = re.compile(r"(\{\w*\})")
_LISTED_TIME = re.compile(r"\b(t|ts|timestamp)=[0-9]", re.IGNORECASE)


class HmacOptions(EventOptions):
    header: str = Field(
        default="X-Signature", min_length=1, description="The header that holds the signature."
    )
    algorithm: Literal["sha256", "sha512", "sha1"] = Field(
        default="sha256", description="The HMAC's hash function."
    )
    encoding: Literal["hex", "base64", "base64url"] = Field(
        default="hex", description="How the signature is written."
    )
    prefix: str = Field(default="", description="Text before the signature, such as sha256=.")
    signed_string: str = Field(
        default="{body}",
        description="What is signed: {body}, with {timestamp} and {id} if the sender adds them.",
    )
    timestamp_header: str = Field(
        default="",
        description="The header that holds {timestamp}, in Unix seconds, milliseconds or "
        "ISO 8601. It may be the signature's header.",
    )
    timestamp_prefix: str = Field(
        default="", description="Text before the timestamp, such as t= in t=…,v1=…."
    )

    @field_validator("header", "timestamp_header")
    @classmethod
    def _check_header(cls, name: str) -> str:
        # daphne drops a header with an underscore in its name.
        if name and not HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name has only letters, digits and hyphens")
        return name

    @field_validator("prefix", "timestamp_prefix")
    @classmethod
    def _check_prefix(cls, prefix: str) -> str:
        if not (prefix.isascii() and prefix.isprintable()):
            raise ValueError("it is sent in a header, so it must be printable ASCII")
        return prefix

    @model_validator(mode="after")
    def _check_signed_string(self) -> Self:
        used = set(_PLACEHOLDER.findall(self.signed_string))
        if self.signed_string.count("{body}") != 1 or used - {"{body}", "{timestamp}", "{id}"}:
            raise ValueError("signed_string takes {body} once, and besides only {timestamp}, {id}")
        if ("{timestamp}" in used) != bool(self.timestamp_header):
            raise ValueError("timestamp_header and {timestamp} in signed_string need each other")
        if self.timestamp_prefix and not self.timestamp_header:
            raise ValueError("timestamp_prefix needs a timestamp_header")
        if self.timestamp_header.lower() == self.header.lower() and not self.timestamp_prefix:
            raise ValueError("a timestamp in the signature's header needs a timestamp_prefix")
        if "{id}" in used and not header_of(self.id_path):
            raise ValueError("{id} in signed_string needs an id_path of the form header:NAME")
        return self


class CustomHmac(Scheme):
    name = "hmac"
    label = "Custom HMAC signature"
    hint = (
        "Give the sender this URL and secret, and set the options "
        "to the way of signing that its documentation describes."
    )
    takes_files = True
    options_model = HmacOptions

    def verify(self, request: Request, secret: str, options: Options) -> None:
        config = HmacOptions.model_validate(options)
        header = auth.require_header(request, config.header)
        timestamp = _timestamp(config, request)
        signs_id = "{id}" in config.signed_string
        event_id = auth.require_header(request, header_of(config.id_path)) if signs_id else ""

        def signature(body: bytes) -> str:
            return _signature(config, secret, body, timestamp, event_id).rstrip("=")

        # A sender that is changing its secret lists a signature for each.
        listed = auth.values_after(config.prefix, header) + auth.values_after("", header)
        offered = [(s.lower() if config.encoding == "hex" else s).rstrip("=") for s in listed]
        expected = signature(request.body)
        if not any(auth.matches(expected, each) for each in offered):
            # Some senders sign before they compress.
            with suppress(Malformed):
                if (unpacked := decompress(request)) is not request.body:
                    expected = signature(unpacked)
            if not any(auth.matches(expected, each) for each in offered):
                _require_format(config, header, offered, length=len(expected))
            auth.require_signature(expected, offered)
        if timestamp:
            auth.require_fresh(timestamp)

    def parse(self, request: Request, options: Options) -> list[Event]:
        config = HmacOptions.model_validate(options)
        content = read_with_files(request)
        payload = content.payload
        event_id = find(config.id_path, request, payload)
        event = self.event(
            payload,
            event_id=event_id or new_id(),
            event_type=config.type_of(request, payload),
            natural_key=find(config.key_path, request, payload),
            files=content.files,
        )
        return [config.with_body_digest(event) if event_id else event]

    def resolving_types(self, event_type: str, options: Options) -> tuple[str, ...]:
        return HmacOptions.model_validate(options).resolving_types

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        config = HmacOptions.model_validate(options)
        timestamp, event_id = auth.unix_now(), new_id()
        signature = config.prefix + _signature(config, secret, body, timestamp, event_id)
        headers = config.sample_headers(event_id) | {config.header: signature}
        if config.timestamp_header.lower() == config.header.lower():
            headers[config.header] = f"{config.timestamp_prefix}{timestamp},{signature}"
        elif config.timestamp_header:
            headers[config.timestamp_header] = config.timestamp_prefix + timestamp
        return headers

    def sample_payload(self, options: Options) -> dict[str, Any]:
        return HmacOptions.model_validate(options).sample_payload()


def _timestamp(config: HmacOptions, request: Request) -> str:
    if not config.timestamp_header:
        return ""
    header = auth.require_header(request, config.timestamp_header)
    if not config.timestamp_prefix:
        return header
    if found := auth.values_after(config.timestamp_prefix, header):
        return found[0]
    raise AuthenticationFailed(
        "wrong_format", f"The {config.timestamp_header} header has no {config.timestamp_prefix}."
    )


def _require_format(config: HmacOptions, header: str, offered: list[str], *, length: int) -> None:
    """Blame the options, and not the secret, where no secret could have matched."""
    if _LISTED_TIME.search(header) and not config.timestamp_prefix:
        raise AuthenticationFailed(
            "wrong_format",
            f"The {config.header} header holds a time as well. Set the options timestamp_header, "
            "timestamp_prefix, prefix and signed_string.",
        )
    if all(len(each) != length for each in offered):
        raise AuthenticationFailed(
            "wrong_format",
            f"Nothing in the {config.header} header is as long as a {config.algorithm} signature "
            f"in {config.encoding}. Check the options prefix, algorithm and encoding.",
        )


def _signature(config: HmacOptions, secret: str, body: bytes, timestamp: str, event_id: str) -> str:
    values = {"{body}": body, "{timestamp}": raw(timestamp), "{id}": raw(event_id)}
    parts = (values.get(part, raw(part)) for part in _PLACEHOLDER.split(config.signed_string))
    digest = auth.mac(raw(secret), *parts, algorithm=config.algorithm)
    if config.encoding == "hex":
        return digest.hex()
    encode = base64.b64encode if config.encoding == "base64" else base64.urlsafe_b64encode
    return encode(digest).decode()
