import base64
import hmac
import time

import pytest

from synapse_app.wire import SCHEMES, AuthenticationFailed, Request
from tests.synapse_app.wire.senders import SECRET, receive

SCHEME = SCHEMES["hmac"]
BODY = b'{"items": [{"kind": "sale"}], "shop": 4, "note": "{id}"}'
OPTIONS = {
    "header": " X-Hub-Sig ",
    "algorithm": "SHA512",
    "encoding": "base64",
    "prefix": "v2=",
    "signed_string": "{id}|{timestamp}|{body}",
    "timestamp_header": "X-Hub-Time",
    "id_path": "Header: X-Hub-Id",
    "type_path": "items.0.kind",
    "key_path": "shop",
}


def sent(at, **changes):
    digest = hmac.digest(SECRET.encode(), b"e1|%d|%s" % (at, BODY), "sha512")
    signature = "v2=" + base64.b64encode(digest).decode()
    headers = {"x-hub-sig": signature, "x-hub-time": str(int(at)), "x-hub-id": "e1"}
    return receive("hmac", Request(headers | changes, BODY), SCHEME.clean_options(OPTIONS))


def test_options_describe_another_way_of_signing():
    [event] = sent(time.time())
    assert (event.event_id, event.event_type, event.natural_key) == ("e1", "sale", "4")


@pytest.mark.parametrize(
    ("age", "changes", "cause"),
    [
        (400, {}, "clock_skew"),
        (0, {"x-hub-id": "e2"}, "wrong_secret"),
        (0, {"x-hub-time": ""}, "missing_header"),
    ],
)
def test_the_signed_time_and_id_are_checked(age, changes, cause):
    with pytest.raises(AuthenticationFailed) as failure:
        sent(time.time() - age, **changes)
    assert failure.value.cause == cause


@pytest.mark.parametrize(
    "options", [OPTIONS, {"encoding": "base64url", "id_path": "a.id", "type_path": "a.type"}]
)
def test_the_sample_follows_the_options(options):
    options = SCHEME.clean_options(options)
    body = SCHEME.sample(options)
    request = Request(SCHEME.sign(body, SECRET, options), body)
    [event] = receive("hmac", request, options)
    assert event.event_type == "navi.test"
    assert receive("hmac", request, options) == [event]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"heder": "X"}, "heder"),
        ({"header": "X_Sig"}, "header: .*hyphens"),
        ({"encoding": "rot13"}, "encoding"),
        ({"prefix": "é"}, "ASCII"),
        ({"signed_string": "constant"}, "{body}"),
        ({"signed_string": "{time}{body}"}, "only"),
        ({"signed_string": "{timestamp}{body}"}, "timestamp_header"),
        ({"timestamp_header": "X-Time"}, "need each other"),
        ({"signed_string": "{id}{body}"}, "header:NAME"),
        ({"id_path": "$.id"}, "dotted path"),
        ({"id_path": "header:"}, "dotted path"),
        (["header"], "dictionary"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        SCHEME.clean_options(options)
