"""What `bearer` and `hmac` share: they take any content, and options say what is where in it."""

import hashlib
import json
import re
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from synapse_app.wire.body import text_at
from synapse_app.wire.event_types import usual_type
from synapse_app.wire.scheme import TEST_TEXT, TEST_TYPE, new_id
from synapse_app.wire.types import Event, Request

HEADER_NAME = re.compile(r"[A-Za-z0-9-]+")
_IN_HEADER = "header:"
# JSONPath's `$.` and brackets are refused, since they would silently match nothing.
_DOTTED_PATH = re.compile(rf"(?!\$\.|(?i:{_IN_HEADER}))[^.\[\]]+(\.[^.\[\]]+)*")


class EventOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_max_length=200)

    id_path: str = Field(
        default="event_id",
        description="Where the event's id is: a dotted path such as data.id, or header:NAME. "
        "A request without an id is always a new event.",
    )
    type_path: str = Field(
        default="event_type",
        description="Where the event's type is, written like the id's path. "
        "Left as it is, the type is also found under other usual names.",
    )
    key_path: str = Field(
        default="", description="Where the conversation's key is, written like the id's path."
    )
    resolved_type: str = Field(
        default="",
        description="The type of event which says that an alert is over, such as up or resolved. "
        "It ends the escalation of the earlier events with its key, or else with its id.",
    )
    duplicates: Literal["id", "id_and_body"] = Field(
        default="id_and_body",
        description="What a request shares with an earlier one to count as its retry. With "
        "id_and_body, a problem and its recovery are two events even if they have one id.",
    )

    @field_validator("duplicates", "algorithm", "encoding", mode="before", check_fields=False)
    @classmethod
    def _fold_choice(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("id_path", "type_path", "key_path")
    @classmethod
    def _check_path(cls, path: str) -> str:
        if in_header := re.fullmatch(rf"(?i:{_IN_HEADER})\s*({HEADER_NAME.pattern})", path):
            return _IN_HEADER + in_header[1]
        if path and not _DOTTED_PATH.fullmatch(path):
            raise ValueError("write a dotted path such as data.items.0.id, or header:NAME")
        return path

    @property
    def resolving_types(self) -> tuple[str, ...]:
        return (self.resolved_type,) if self.resolved_type else ()

    def type_of(self, request: Request, payload: Any) -> str:
        if self.type_path in ("", "event_type"):
            return usual_type(request, payload)
        return find(self.type_path, request, payload)

    def with_body_digest(self, event: Event) -> Event:
        """Of what was read, since packing the same content twice can give different bytes."""
        content = json.dumps(event.envelope["payload"], sort_keys=True).encode()
        return replace(
            event,
            body_digest=hashlib.sha256(content).hexdigest(),
            dedupe_by_body=self.duplicates == "id_and_body",
        )

    def sample_payload(self) -> dict[str, Any]:
        payload = {"text": TEST_TEXT}
        for path, value in ((self.type_path, TEST_TYPE), (self.id_path, new_id())):
            if path and not header_of(path):
                payload = _with_value(payload, path.split("."), value)
        return payload

    def sample_headers(self, event_id: str) -> dict[str, str]:
        headers = {header_of(self.type_path): TEST_TYPE, header_of(self.id_path): event_id}
        return {name: value for name, value in headers.items() if name}


def find(path: str, request: Request, payload: Any) -> str:
    header = header_of(path)
    return request.header(header) if header else path and text_at(payload, path)


def header_of(path: str) -> str:
    """The header that a path names, or an empty string if it leads into the body."""
    return path.removeprefix(_IN_HEADER) if path.startswith(_IN_HEADER) else ""


def _with_value(target: Any, steps: list[str], value: str) -> Any:
    if not steps:
        return value
    fields = target if isinstance(target, dict) else {}
    return fields | {steps[0]: _with_value(fields.get(steps[0]), steps[1:], value)}
