"""Signers that share no code with the package, and a body for each scheme."""

import hashlib
import hmac
import json
import time
from datetime import UTC, datetime

from standardwebhooks import Webhook
from stripe import WebhookSignature

from synapse_app.wire import SCHEMES, Request

SECRET = "a-Secret_42"


def hex_mac(message, secret=SECRET):
    return hmac.new(secret.encode(), message, hashlib.sha256).hexdigest()


def standard(body, secret, at):
    moment = datetime.fromtimestamp(at, UTC)
    return {
        "webhook-id": "d1",
        "webhook-timestamp": str(at),
        "webhook-signature": Webhook(secret.encode()).sign("d1", moment, body.decode()),
    }


SIGNERS = {
    "synapse": standard,
    "standard": standard,
    "github": lambda body, secret, at: {
        "x-hub-signature-256": "sha256=" + hex_mac(body, secret),
        "x-github-delivery": "d1",
        "x-github-event": "issues",
    },
    "gitlab": lambda body, secret, at: {
        "x-gitlab-token": secret,
        "x-gitlab-event": "Issue Hook",
        "idempotency-key": "d1",
    },
    "slack": lambda body, secret, at: {
        "x-slack-signature": "v0=" + hex_mac(b"v0:%d:%s" % (at, body), secret),
        "x-slack-request-timestamp": str(at),
    },
    "stripe": lambda body, secret, at: {
        "stripe-signature": WebhookSignature.generate_signature_header(
            body.decode(errors="replace"), secret, at
        )
    },
    "telegram": lambda body, secret, at: {"x-telegram-bot-api-secret-token": secret},
    "alertmanager": lambda body, secret, at: {"authorization": f"Bearer {secret}"},
    "bearer": lambda body, secret, at: {"authorization": f"Bearer {secret}"},
    "hmac": lambda body, secret, at: {"x-signature": hex_mac(body, secret)},
}

BODIES = {
    "synapse": {"event_id": "e1", "event_type": "disk.full", "payload": {"host": "db"}},
    "standard": {"type": "invoice.paid", "data": {"total": 12}},
    "github": {"action": "opened", "issue": {"number": 3}, "repository": {"full_name": "o/r"}},
    "gitlab": {
        "object_kind": "issue",
        "project": {"path_with_namespace": "g/p"},
        "object_attributes": {"iid": 3},
    },
    "slack": {
        "event_id": "Ev1",
        "team_id": "T1",
        "event": {"type": "app_mention", "channel": "C1", "ts": "1.5"},
    },
    "stripe": {"id": "evt_1", "type": "invoice.paid", "data": {"object": {"id": "in_1"}}},
    "telegram": {"update_id": 9, "message": {"chat": {"id": -42}, "text": "Привіт"}},
    "alertmanager": {
        "status": "firing",
        "groupKey": '{}:{alertname="Disk"}',
        "groupLabels": {"alertname": "Disk"},
        "alerts": [
            {"fingerprint": "a", "status": "firing", "startsAt": "2030-01-01T00:00:00Z"},
            {"fingerprint": "b", "status": "firing", "startsAt": "2030-01-01T00:00:00Z"},
        ],
    },
    "bearer": {"event_id": "e1", "type": "door.opened"},
    "hmac": {"event_id": "e1", "event_type": "order.paid"},
}


def signed(name, body=None, *, secret=SECRET, age=0, headers=None):
    body = BODIES[name] if body is None else body
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Request(SIGNERS[name](body, secret, int(time.time()) - age) | (headers or {}), body)


def receive(name, request, options=None, secret=SECRET):
    SCHEMES[name].verify(request, secret, options or {})
    return SCHEMES[name].parse(request, options or {})


def event_of(name, body=None, headers=None):
    [event] = receive(name, signed(name, body, headers=headers))
    return event
