"""How drf-spectacular writes the OpenAPI schema, and the routes that are not DRF's."""

from typing import Any

DESCRIPTION = """\
Send JSON, with `Authorization: Bearer TOKEN` or the browser's login. Lists come newest first as
`{"results": [...], "next": URL or null}`. An error has a `detail` for people and a `code` for
programs. Another workspace's object is a 404. A route's `x-role` is the lowest role for it."""


def _json(description: str, **properties: str) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "object"}
    if properties:
        schema["required"] = list(properties)
        schema["properties"] = {name: {"type": kind} for name, kind in properties.items()}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _failure(description: str) -> dict[str, Any]:
    return _json(description, ok="boolean", detail="string")


def _header(name: str, description: str) -> dict[str, Any]:
    return {
        "name": name,
        "in": "header",
        "required": True,
        "description": description,
        "schema": {"type": "string"},
    }


_UUID = {"type": "string", "format": "uuid"}
_DOCUMENT = {"oneOf": [{"type": "object"}, {"type": "array", "items": {}}]}
_ACK = {"ok": "boolean", "event_id": "string", "duplicate": "boolean"}
_WEBHOOK_FAILURES = {
    "400": _failure("The request is authentic, but its body is not an event."),
    "401": _failure("Every failure of authentication gets this same answer."),
    "413": _failure("The body is too large."),
    "429": _failure("The workspace has too many unfinished deliveries. See `Retry-After`."),
    "503": _failure("The event could not be stored. Send it again."),
}

_HUB_WEBHOOK = {
    "operationId": "webhooks_hub",
    "tags": ["webhooks"],
    "summary": "Deliver an event from the hub",
    "description": "Signed as Standard Webhooks, with the secret of any active `synapse` target.",
    "parameters": [
        _header("webhook-id", "The message's id."),
        _header("webhook-timestamp", "Unix seconds."),
        _header("webhook-signature", "`v1,` and the base64 HMAC-SHA256 of `id.timestamp.body`."),
    ],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": {
                    "type": "object",
                    "required": ["event_id"],
                    "additionalProperties": True,
                    "properties": {
                        "event_id": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
                        "event_type": {"type": "string"},
                        "payload": {},
                    },
                }
            }
        },
    },
    "responses": {"200": _json("The event is stored.", **_ACK), **_WEBHOOK_FAILURES},
}

_TARGET_WEBHOOK = {
    "operationId": "webhooks_target",
    "tags": ["webhooks"],
    "summary": "Deliver an event to one target",
    "description": "The headers and the body are those of the target's `scheme`.",
    "parameters": [
        {"name": "id", "in": "path", "required": True, "schema": _UUID},
    ],
    "requestBody": {"required": True, "content": {"application/json": {"schema": _DOCUMENT}}},
    "responses": {
        "200": _json("The same ack as the hub's, or the answer to a sender's handshake."),
        **_WEBHOOK_FAILURES,
    },
}

_HEALTH = {
    "operationId": "healthz",
    "tags": ["health"],
    "summary": "Ask whether this process can do its job",
    "responses": {
        "200": _json("It can.", ok="boolean"),
        "503": _failure("The database is down, or the worker is still starting."),
    },
}

SETTINGS: dict[str, Any] = {
    "TITLE": "navi",
    "VERSION": "1",
    "DESCRIPTION": DESCRIPTION,
    "COMPONENT_SPLIT_REQUEST": True,
    # Choices are written in place: several unrelated sets share the name "status".
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "APPEND_PATHS": {
        "/healthz": {"get": _HEALTH},
        "/webhooks/synapse": {"post": _HUB_WEBHOOK},
        "/webhooks/{id}": {"post": _TARGET_WEBHOOK},
    },
}
