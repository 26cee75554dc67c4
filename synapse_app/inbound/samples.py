"""Test events: a scheme's sample, signed as its sender would and passed through the gateway."""

from sessions_app.errors import Conflict
from synapse_app import wire
from synapse_app.inbound import gateway
from synapse_app.models import Delivery, Target
from synapse_app.wire.scheme import TEST_TEXT


def send(*, target: Target) -> Delivery:
    if target.is_bot:
        raise Conflict("A bot answers only its allowed chats. To test it, send it a message.")
    if target.is_polled:
        raise Conflict("navi fetches this target's events. To test it, send a mail.")
    if not target.is_active:
        raise Conflict("The target is disabled. Enable it first.")
    body = target.sender.sample(target.options)
    headers = target.sender.sign(body, target.secret, target.options)
    answer = gateway.receive(str(target.pk), wire.Request(headers, body))
    if answer.status != 200:
        raise Conflict(f"The test event was refused. {answer.body['detail']}")
    digest = Delivery.digest_of(answer.body["event_id"])
    return target.deliveries.filter(
        workspace_id=target.workspace_id, event_id_digest=digest
    ).latest("id")


def is_from_a_sender(delivery: Delivery) -> bool:
    """Neither a test event nor a timer's shows that anything outside can reach navi."""
    return not (delivery.is_own or TEST_TEXT in delivery.envelope_json)
