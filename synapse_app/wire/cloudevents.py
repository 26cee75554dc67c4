"""Reads CloudEvents' three HTTP modes into the structured one."""

import base64
from typing import Any
from urllib.parse import unquote

from synapse_app.wire.body import read_json, text_at
from synapse_app.wire.content import content_type, decompress, text_of
from synapse_app.wire.types import Malformed, Request

MAX_BATCH = 100


def read_cloudevents(request: Request) -> list[dict[str, Any]]:
    """The request's CloudEvents; none if it does not claim to hold any. Raises Malformed."""
    media_type = request.header("Content-Type").partition(";")[0].strip().lower()
    if media_type == "application/cloudevents-batch+json":
        events = _json(request)
        if not isinstance(events, list) or not 1 <= len(events) <= MAX_BATCH:
            raise Malformed(f"A CloudEvents batch must be an array of 1 to {MAX_BATCH} events.")
    elif media_type == "application/cloudevents+json":
        events = [_json(request)]
    elif request.header("ce-specversion", "ce-id"):
        events = [_from_binary_mode(request, media_type)]
    else:
        return []
    if not all(map(has_identity, events)):
        raise Malformed("A CloudEvent must have an id and a source.")
    return events


def has_identity(event: Any) -> bool:
    return bool(text_at(event, "id") and text_at(event, "source"))


def _json(request: Request) -> Any:
    body = decompress(request)
    return read_json(text_of(body, content_type(request)) or body)


def _from_binary_mode(request: Request, media_type: str) -> dict[str, Any]:
    event: dict[str, Any] = {
        name.removeprefix("ce-"): unquote(request.header(name), errors="surrogateescape")
        for name in request.headers
        if name.startswith("ce-")
    }
    if media_type:
        event["datacontenttype"] = media_type
    if not request.body:
        return event
    if media_type.endswith(("/json", "+json")):
        return event | {"data": _json(request)}
    body = decompress(request)
    if (text := text_of(body, content_type(request))) is None:
        return event | {"data_base64": base64.b64encode(body).decode()}
    return event | {"data": text}
