"""What the owner learns when their own sender is turned away."""

from unittest.mock import Mock

import pytest
from django.core.management import call_command

from synapse_app import wire
from synapse_app.inbound import gateway
from tests import acts
from tests.factories import TargetFactory
from tests.rest import client_of


def test_a_reused_id_is_told_once_and_one_click_keeps_such_events(user, client):
    target = TargetFactory(workspace=user.workspace, scheme="bearer", options={"duplicates": "id"})

    def is_duplicate(state):
        request = wire.Request(
            {"authorization": f"Bearer {target.secret}"}, b'{"event_id": 1, "state": "%b"}' % state
        )
        return gateway.receive(str(target.pk), request).body["duplicate"]

    assert [
        is_duplicate(state) for state in (b"PROBLEM", b"PROBLEM", b"RESOLVED", b"RESOLVED")
    ] == [False, True, True, True]
    assert len(acts.told(user)) == 1
    client.force_login(user)
    assert "Keep them from now on" in client.get(target.get_absolute_url()).text
    client.post(f"{target.get_absolute_url()}/keep-reused-ids")
    assert [is_duplicate(state) for state in (b"PROBLEM", b"RESOLVED", b"RESOLVED")] == [
        True,
        False,
        True,
    ]


def test_an_authentic_request_that_holds_no_event_is_listed_and_told(target):
    assert acts.post(target, b"{}", name="synapse").status == 400
    assert target.refusals.get().cause == "malformed"
    assert "turned a request from its sender away" in acts.told(target.workspace.person)[0]


def test_a_request_that_raises_fails_alone(target, monkeypatch):
    monkeypatch.setattr(gateway, "connection", Mock())  # or it would end the test's transaction
    monkeypatch.setattr(wire.SCHEMES["github"], "verify", Mock(side_effect=KeyError))
    body = target.sender.sample({})
    request = wire.Request(target.sender.sign(body, target.secret, {}), body)
    posts = [
        gateway.Post(str(each.pk), request) for each in (TargetFactory(scheme="github"), target)
    ]
    gateway.answer(posts)
    assert [post.response.status for post in posts] == [503, 200]


@pytest.mark.parametrize("scheme", ["bearer", "hmac"])
@pytest.mark.parametrize("door", ["rest", "page", "command", "stored with no choice"])
def test_by_default_a_recovery_with_its_problems_id_is_an_event(user, client, scheme, door):
    fields = {"token_ref": "monitor", "scheme": scheme}
    if door == "page":
        client.force_login(user)
        client.post("/app/settings/targets/new", fields)
    elif door == "command":
        call_command("add_target", user.username, "monitor", "--scheme", scheme)
    else:
        client_of(user).post("/synapse-targets", fields)
    if door == "stored with no choice":
        user.workspace.targets.update(options={})
    target = user.workspace.targets.get()
    for state in ("PROBLEM", "PROBLEM", "RESOLVED", "RESOLVED"):
        body = b'{"event_id": 1, "state": "%b"}' % state.encode()
        headers = target.sender.sign(body, target.secret, target.options)
        headers.pop("idempotency-key", None)
        gateway.receive(str(target.pk), wire.Request(headers, body))
    states = [event.envelope["payload"]["state"] for event in target.deliveries.order_by("id")]
    assert states == ["PROBLEM", "RESOLVED"]
