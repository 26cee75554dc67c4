"""The webhook endpoint: verify, dedupe, commit, ack.

It is a bare ASGI application, because Django's middleware would make it five times slower.
"""

import asyncio
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import structlog
from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection

from sessions_app.work.leases import free_connection
from synapse_app import intake, refusals, wire
from synapse_app.models import Target
from synapse_app.models.targets import HUB_SCHEME

log = structlog.get_logger()

PREFIX = "/webhooks/"
# Senders give up after three to ten seconds. If the commit still happens, the retry is a duplicate.
PATIENCE_SECONDS = 8

_threads = ThreadPoolExecutor(4, thread_name_prefix="gateway")


@dataclass(frozen=True)
class Response:
    status: int
    body: dict[str, Any]
    headers: dict[str, str] = field(default_factory=dict)


def _error(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return Response(status, {"ok": False, "detail": detail}, headers or {})


UNAUTHORISED = _error(401, "The request could not be authenticated.")
UNAVAILABLE = _error(503, "The event could not be stored. Send it again.", {"Retry-After": "5"})


def too_large() -> Response:
    return _error(413, f"The body is over the limit of {settings.NAVI_MAX_BODY_BYTES:,} bytes.")


def receive(name: str, request: wire.Request) -> Response:
    """Answer a POST to /webhooks/{name}."""
    try:
        target = _hub_target(request) if name == HUB_SCHEME else _named_target(name, request)
        if target is None:
            log.info("synapse.delivery_refused")
            return UNAUTHORISED
        return _accept(target, request)
    except wire.Malformed as error:
        return _error(400, str(error))
    except intake.BacklogFull as error:
        return _error(429, str(error), {"Retry-After": "60"})
    except (DatabaseError, InterfaceError) as error:
        log.error("synapse.delivery_unstored", error=str(error))
        connection.close()
        return UNAVAILABLE
    finally:
        free_connection()


def _hub_target(request: wire.Request) -> Target | None:
    hub_targets = Target.objects.filter(scheme=HUB_SCHEME, is_active=True)
    return next((target for target in hub_targets if _refusal(target, request) is None), None)


def _named_target(name: str, request: wire.Request) -> Target | None:
    try:
        target = Target.objects.get(pk=uuid.UUID(name), is_active=True)
    except (ValueError, Target.DoesNotExist):
        return None
    if refusal := _refusal(target, request):
        refusals.record(target=target, refusal=refusal)
        return None
    return target


def _refusal(target: Target, request: wire.Request) -> wire.Refused | None:
    found = []
    for secret in target.valid_secrets:
        try:
            target.sender.verify(request, secret, target.options)
        except wire.Refused as refusal:
            found.append(refusal)
        else:
            return None
    return min(found, key=lambda refusal: refusal.cause == "wrong_secret")


def _accept(target: Target, request: wire.Request) -> Response:
    events = target.sender.parse(request, target.options)
    if isinstance(events, wire.Handshake):
        return Response(200, events.body)
    # A batch's body is stored once, with its first event.
    stored = [
        intake.store(target=target, event=event, body=b"" if index else request.body)
        for index, event in enumerate(events)
    ]
    return Response(200, wire.ack(events[0], duplicate=not any(stored)))


async def application(scope: dict[str, Any], receive_message: Any, send: Any) -> None:
    headers = {k.decode(): v.decode(errors="surrogateescape") for k, v in scope["headers"]}
    body = bytearray()
    while len(body) <= settings.NAVI_MAX_BODY_BYTES:
        message = await receive_message()
        if message["type"] == "http.disconnect":
            return
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    name = scope["path"].removeprefix(PREFIX).rstrip("/").lower()
    response = await _respond(scope["method"], name, wire.Request(headers, bytes(body)))
    content = json.dumps(response.body).encode()
    fields = {"Content-Type": "application/json", "Content-Length": str(len(content))}
    encoded = [(k.encode(), v.encode()) for k, v in (fields | response.headers).items()]
    await send({"type": "http.response.start", "status": response.status, "headers": encoded})
    await send({"type": "http.response.body", "body": content})


async def _respond(method: str, name: str, request: wire.Request) -> Response:
    if method == "OPTIONS":  # how a CloudEvents sender asks whether it may deliver
        return Response(200, {"ok": True}, {"Allow": "POST", "WebHook-Allowed-Origin": "*"})
    if method != "POST":
        return _error(405, "Send events with POST.", {"Allow": "POST"})
    if len(request.body) > settings.NAVI_MAX_BODY_BYTES:
        return too_large()
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await asyncio.wrap_future(_threads.submit(receive, name, request))
    except TimeoutError:
        return UNAVAILABLE
