"""Prometheus Alertmanager, and Grafana, which sends the same bodies."""

import hashlib
import json
from datetime import timedelta
from typing import Any

from agents.text import clip
from synapse_app.wire import auth
from synapse_app.wire.body import raw, read_object, text_at, to_storable, value_at
from synapse_app.wire.scheme import TEST_TEXT, Scheme, new_id
from synapse_app.wire.titles import labelled
from synapse_app.wire.types import Event, Options, Request

# A reminder can equal a retry byte for byte, so only time tells them apart. Retries begin at
# once; with the default group_interval no reminder comes sooner than five minutes.
DEDUPE_WINDOW = timedelta(minutes=2)
_HOST_LABELS = ("host", "hostname", "instance", "node", "pod", "service", "job")


class Alertmanager(Scheme):
    name = "alertmanager"
    label = "Alertmanager or Grafana"
    hint = (
        "In Alertmanager, add a webhook receiver with this URL and the secret as "
        "http_config.authorization.credentials. In Grafana, add a webhook contact point "
        "with the secret as its Authorization credentials."
    )
    sends_secret = True
    has_readable_keys = False

    def verify(self, request: Request, secret: str, options: Options) -> None:
        if not (signature := request.header("X-Grafana-Alerting-Signature")):
            auth.require_authorization(request, secret)
            return
        timestamp = request.header("X-Grafana-Alerting-Timestamp")
        expected = auth.mac(raw(secret), raw(timestamp and f"{timestamp}:"), request.body)
        auth.require_signature(expected.hex(), [signature.lower()])
        if timestamp:
            auth.require_fresh(timestamp)

    def parse(self, request: Request, options: Options) -> list[Event]:
        # The depth is checked first, as parts of the body are serialised again to be hashed.
        payload = to_storable(read_object(request.body))
        event = self.event(
            payload,
            event_id=_digest(_state(payload))[:32],
            event_type=text_at(payload, "status"),
            natural_key=_key(payload),
            dedupe_window=DEDUPE_WINDOW,
        )
        return [event]

    def describe(self, payload: Any) -> str:
        """Such as "Resolved: DiskFull on db-1, and 2 more"."""
        name = text_at(payload, "alerts.0.labels.alertname", "commonLabels.alertname")
        if not name:
            return super().describe(payload)
        host = text_at(value_at(payload, "alerts.0.labels"), *_HOST_LABELS)
        alerts = payload.get("alerts")
        others = len(alerts) - 1 if isinstance(alerts, list) else 0
        words = f"{name} on {host}" if host else name
        return labelled(
            text_at(payload, "status").capitalize(),
            f"{words}, and {others:,} more" if others > 0 else words,
        )

    def resolving_types(self, event_type: str, options: Options) -> tuple[str, ...]:
        return ("resolved",)

    def sender_headers(self, body: bytes, secret: str, options: Options) -> dict[str, str]:
        return {"Authorization": f"Bearer {secret}"}

    def sample_payload(self, options: Options) -> dict[str, Any]:
        labels = {"alertname": "NaviTest"}
        alert = {"status": "firing", "labels": labels, "annotations": {"summary": TEST_TEXT}}
        return {
            "version": "4",
            "status": "firing",
            "groupKey": '{}:{alertname="NaviTest"}',
            "groupLabels": labels,
            "alerts": [{**alert, "fingerprint": new_id()}],
        }


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _state(payload: dict[str, Any]) -> Any:
    """What a notification says, without the parts that may differ between two tries."""
    alerts = payload.get("alerts")
    if not (isinstance(alerts, list) and alerts):
        return payload
    group = ("orgId", "receiver", "groupKey", "status", "notification_reason", "truncatedAlerts")
    each = ("fingerprint", "labels", "status", "startsAt")
    return [
        [payload.get(field) for field in group],
        sorted(_digest([value_at(alert, field) for field in each]) for alert in alerts),
    ]


def _key(payload: dict[str, Any]) -> str:
    if not (group := text_at(payload, "groupKey")):
        return ""
    # A group key is long and case-sensitive, and conversation keys are folded to lower case.
    digest = _digest([text_at(payload, "orgId"), group])[:12]
    name = clip(text_at(payload, "groupLabels.alertname"), 60)
    return f"alert:{name}:{digest}" if name else f"alert:{digest}"
