"""A sender whose way of signing is described in the target's options."""

import base64
import re
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from synapse_app.wire import auth
from synapse_app.wire.body import raw, read_json, text_at
from synapse_app.wire.scheme import TEST_TEXT, TEST_TYPE, Scheme, new_id
from synapse_app.wire.types import Event, Options, Request

_PLACEHOLDER = re.compile(r"(\{\w*\})")
_HEADER_NAME = re.compile(r"[A-Za-z0-9-]+")
_IN_HEADER = "header:"
# JSONPath's `$.` and brackets are refused, since they would silently match nothing.
_DOTTED_PATH = re.compile(rf"(?!\$\.|(?i:{_IN_HEADER}))[^.\[\]]+(\.[^.\[\]]+)*")


class HmacOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_max_length=200)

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
        default="", description="The header that holds {timestamp}, in Unix seconds."
    )
    id_path: str = Field(
        default="event_id",
        description="Where the event's id is: a dotted path such as data.id, or header:NAME. "
        "A request without an id is always a new event.",
    )
    type_path: str = Field(
        default="event_type", description="Where the event's type is, written like the id's path."
    )
    key_path: str = Field(
        default="", description="Where the conversation's key is, written like the id's path."
    )

    @field_validator("algorithm", "encoding", mode="before")
    @classmethod
    def _fold_choice(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("header", "timestamp_header")
    @classmethod
    def _check_header(cls, name: str) -> str:
        # daphne drops a header with an underscore in its name.
        if name and not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name has only letters, digits and hyphens")
        return name

    @field_validator("prefix")
    @classmethod
    def _check_prefix(cls, prefix: str) -> str:
        if not (prefix.isascii() and prefix.isprintable()):
            raise ValueError("it is sent in a header, so it must be printable ASCII")
        return prefix

    @field_validator("id_path", "type_path", "key_path")
    @classmethod
    def _check_path(cls, path: str) -> str:
        if in_header := re.fullmatch(rf"(?i:{_IN_HEADER})\s*({_HEADER_NAME.pattern})", path):
            return _IN_HEADER + in_header[1]
        if path and not _DOTTED_PATH.fullmatch(path):
            raise ValueError("write a dotted path such as data.items.0.id, or header:NAME")
        return path

    @model_validator(mode="after")
    def _check_signed_string(self) -> Self:
        used = set(_PLACEHOLDER.findall(self.signed_string))
        if self.signed_string.count("{body}") != 1 or used - {"{body}", "{timestamp}", "{id}"}:
            raise ValueError("signed_string takes {body} once, and besides only {timestamp}, {id}")
        if ("{timestamp}" in used) != bool(self.timestamp_header):
            raise ValueError("timestamp_header and {timestamp} in signed_string need each other")
        if "{id}" in used and not _header_of(self.id_path):
            raise ValueError("{id} in signed_string needs an id_path of the form header:NAME")
        return self


class CustomHmac(Scheme):
    name = "hmac"
    label = "Custom HMAC signature"
    hint = (
        "Give the sender this URL and secret, and set the options "
        "to the way of signing that its documentation describes."
    )

    def verify(self, request: Request, secret: str, options: Options) -> None:
        config = HmacOptions.model_validate(options)
        offered = auth.require_header(request, config.header)
        timestamp = config.timestamp_header and auth.require_header(
            request, config.timestamp_header
        )
        signs_id = "{id}" in config.signed_string
        event_id = auth.require_header(request, _header_of(config.id_path)) if signs_id else ""
        expected = _signature(config, secret, request.body, timestamp, event_id)
        if offered[: len(config.prefix)].lower() == config.prefix.lower():
            offered = offered[len(config.prefix) :].strip()
        if config.encoding == "hex":
            offered = offered.lower()
        auth.require_signature(expected.rstrip("="), [offered.rstrip("=")])
        if timestamp:
            auth.require_fresh(timestamp)

    def parse(self, request: Request, options: Options) -> list[Event]:
        config = HmacOptions.model_validate(options)
        payload = read_json(request.body)

        def find(path: str) -> str:
            header = _header_of(path)
            return request.header(header) if header else path and text_at(payload, path)

        event = self.event(
            payload,
            event_id=find(config.id_path) or new_id(),
            event_type=find(config.type_path),
            natural_key=find(config.key_path),
        )
        return [event]

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        config = HmacOptions.model_validate(options)
        timestamp, event_id = auth.unix_now(), new_id()
        headers = {
            _header_of(config.type_path): TEST_TYPE,
            _header_of(config.id_path): event_id,
            config.timestamp_header: timestamp,
            config.header: config.prefix + _signature(config, secret, body, timestamp, event_id),
        }
        return {name: value for name, value in headers.items() if name}

    def sample_payload(self, options: Options) -> dict[str, Any]:
        config = HmacOptions.model_validate(options)
        payload = {"text": TEST_TEXT}
        for path, value in ((config.type_path, TEST_TYPE), (config.id_path, new_id())):
            if path and not _header_of(path):
                payload = _with_value(payload, path.split("."), value)
        return payload

    def clean_options(self, options: Options) -> dict[str, Any]:
        try:
            return HmacOptions.model_validate(options).model_dump()
        except ValidationError as error:
            problems = (
                ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
                for problem in error.errors()
            )
            raise ValueError("; ".join(problems) + ".") from None


def _header_of(path: str) -> str:
    return path.removeprefix(_IN_HEADER) if path.startswith(_IN_HEADER) else ""


def _signature(config: HmacOptions, secret: str, body: bytes, timestamp: str, event_id: str) -> str:
    values = {"{body}": body, "{timestamp}": raw(timestamp), "{id}": raw(event_id)}
    parts = (values.get(part, raw(part)) for part in _PLACEHOLDER.split(config.signed_string))
    digest = auth.mac(raw(secret), *parts, algorithm=config.algorithm)
    if config.encoding == "hex":
        return digest.hex()
    encode = base64.b64encode if config.encoding == "base64" else base64.urlsafe_b64encode
    return encode(digest).decode()


def _with_value(target: Any, steps: list[str], value: str) -> Any:
    if not steps:
        return value
    fields = target if isinstance(target, dict) else {}
    return fields | {steps[0]: _with_value(fields.get(steps[0]), steps[1:], value)}
