import base64

import pytest
from standardwebhooks import Webhook

from synapse_app.wire import SCHEMES, AuthenticationFailed, Malformed, Request, ack, verify_webhook
from tests.synapse_app.wire.senders import SECRET, event_of, receive, signed


def test_the_envelope_is_the_whole_body():
    body = {"event_id": 7, "event_type": "a", "payload": [1], "priority": "high"}
    event = event_of("synapse", body)
    assert event.envelope == body
    assert ack(event, duplicate=True) == {"ok": True, "event_id": "7", "duplicate": True}


def test_type_and_payload_have_defaults():
    envelope = event_of("synapse", {"event_id": 0}).envelope
    assert envelope == {"event_id": 0, "event_type": "event", "payload": {}}


def test_ids_are_compared_as_they_were_sent():
    ids = [7, "7", "a\0", "a\ud800", "a\udc00", "a\ufffd", "A\0"]
    number, *others = (event_of("synapse", {"event_id": id_}).dedupe_id for id_ in ids)
    assert number == others[0]
    assert len(set(others)) == len(others)


@pytest.mark.parametrize("event_id", [None, "", " ", True, 1.5, [], {}])
def test_an_event_needs_an_id(event_id):
    with pytest.raises(Malformed, match="event_id"):
        event_of("synapse", {"event_id": event_id})


@pytest.mark.parametrize("padding", ["", "="])
def test_the_reference_library_accepts_what_navi_signs(padding):
    secret = "whsec_" + base64.b64encode(bytes(range(32))).decode().rstrip("=")
    headers = SCHEMES["synapse"].sign(b'{"a": 1}', secret + padding, {})
    assert Webhook(secret + "=").verify(b'{"a": 1}', headers) == {"a": 1}


@pytest.mark.parametrize("secret", ["whsec_", "whsec_!!", "whsec_é", "whsec_a"])
def test_a_broken_base64_secret_is_named_and_matches_nothing(secret):
    with pytest.raises(ValueError, match="base64"):
        SCHEMES["synapse"].check_secret(secret)
    with pytest.raises(AuthenticationFailed, match="unusable"):
        verify_webhook(signed("synapse"), secret)


def test_svix_headers_and_any_of_several_signatures_pass():
    request = signed("standard")
    headers = {name.replace("webhook", "svix"): value for name, value in request.headers.items()}
    headers["svix-signature"] = f"v1a,é v1,b2xk {headers['svix-signature']}"
    [event] = receive("standard", Request(headers, request.body))
    assert event.event_id == "d1"


def test_a_request_does_not_show_its_secret():
    assert SECRET not in repr(signed("bearer"))
