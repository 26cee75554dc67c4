"""What holds for every scheme."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from synapse_app.wire import SCHEMES, AuthenticationFailed, Handshake, Malformed, Request
from tests.synapse_app.wire.senders import BODIES, SECRET, event_of, receive, signed

every_scheme = pytest.mark.parametrize("name", SCHEMES)
JSON_ONLY = sorted(SCHEMES.keys() - {"bearer", "hmac"})
quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)

EXPECTED = {
    "synapse": ("disk.full", ""),
    "standard": ("invoice.paid", ""),
    "github": ("issues.opened", "gh:o/r#3"),
    "gitlab": ("Issue Hook", "gl:g/p:issue:3"),
    "slack": ("app_mention", "slack:T1:C1:1.5"),
    "stripe": ("invoice.paid", "stripe:in_1"),
    "telegram": ("message", "tg:-42"),
    "alertmanager": ("firing", "alert:Disk:"),
    "bearer": ("door.opened", ""),
    "hmac": ("order.paid", ""),
}
SAMPLE_SCHEMES = {"grafana": "alertmanager", "cloudevent": "bearer"}


def assert_storable(event):
    text = json.dumps([event.envelope, event.natural_key], ensure_ascii=False, allow_nan=False)
    assert b"\\u0000" not in text.encode().replace(b"\\\\", b"")
    assert event.event_id == str(event.envelope["event_id"]) != ""
    assert event.event_type == event.envelope["event_type"] != ""
    assert "payload" in event.envelope
    assert event.dedupe_id


def cause_of(name, request, secret=SECRET):
    with pytest.raises(AuthenticationFailed) as failure:
        SCHEMES[name].verify(request, secret, {})
    assert SECRET not in failure.value.detail
    return failure.value.cause


@every_scheme
def test_a_signed_request_becomes_an_envelope(name):
    event = event_of(name)
    event_type, key = EXPECTED[name]
    assert event.event_type == event_type
    assert event.natural_key.rstrip("0123456789abcdef") == key.rstrip("0123456789abcdef")
    assert event.natural_key.startswith(key)
    assert_storable(event)
    if name != "synapse":
        assert (event.envelope["source"], event.envelope["payload"]) == (name, BODIES[name])


@every_scheme
def test_a_retry_has_the_same_dedupe_id(name):
    [retry] = receive(name, signed(name, age=60))
    assert retry.dedupe_id == event_of(name).dedupe_id


@every_scheme
def test_failures_name_their_cause(name):
    assert cause_of(name, signed(name, secret="another")) == "wrong_secret"
    assert cause_of(name, Request({}, b"{}")) == "missing_header"


@every_scheme
def test_an_empty_secret_matches_nothing(name):
    key = "\0" if name in ("synapse", "standard") else ""  # HMAC pads its key with zeros.
    assert cause_of(name, signed(name, secret=key), secret="")


@pytest.mark.parametrize("name", ["synapse", "standard", "github", "slack", "stripe", "hmac"])
def test_a_changed_body_is_refused(name):
    request = signed(name)
    assert cause_of(name, Request(request.headers, request.body + b" ")) == "wrong_secret"


@pytest.mark.parametrize("name", ["synapse", "standard", "slack", "stripe"])
@pytest.mark.parametrize("age", [400, -400])
def test_clock_skew_is_reported_only_for_a_right_signature(name, age):
    assert cause_of(name, signed(name, age=age)) == "clock_skew"
    assert cause_of(name, signed(name, age=age, secret="another")) == "wrong_secret"


@every_scheme
def test_its_own_samples_are_accepted_and_distinct(name):
    scheme = SCHEMES[name]
    secret = scheme.new_secret()
    scheme.check_secret(secret)
    ids = set()
    for body in (scheme.sample({}), scheme.sample({})):
        [event] = receive(name, Request(scheme.sign(body, secret, {}), body), secret=secret)
        ids.add(event.dedupe_id)
    assert len(ids) == 2


@every_scheme
def test_a_byte_order_mark_changes_nothing(name):
    assert event_of(name, json.dumps(BODIES[name]).encode("utf-8-sig")) == event_of(name)


@pytest.mark.parametrize("name", JSON_ONLY)
@pytest.mark.parametrize("body", [b"", b"hello", b'{"a":', b"\xff\xfe\xfd"])
def test_a_body_that_is_not_json_says_so(name, body):
    with pytest.raises(Malformed, match="not JSON"):
        SCHEMES[name].parse(Request(signed(name).headers, body), {})


@every_scheme
def test_a_raw_line_break_in_a_string_is_read_like_an_escaped_one(name):
    body = json.dumps(BODIES[name] | {"text": "nas is down\n100% packet loss"}).encode()
    assert event_of(name, body.replace(b"\\n", b"\n")) == event_of(name, body)


@every_scheme
def test_nesting_is_limited_to_100_levels(name):
    def nested(levels):
        inner = b"[" * (levels - 1) + b"]" * (levels - 1)
        return json.dumps(BODIES[name]).encode()[:-1] + b', "deep": ' + inner + b"}"

    assert_storable(event_of(name, nested(100)))
    for levels in (101, 900, 100_000):
        with pytest.raises(Malformed, match="100 levels"):
            event_of(name, nested(levels))


@every_scheme
@pytest.mark.parametrize("secret", ["", " a", "a\n", "a\u200bb", "a" * 1025])
def test_an_unusable_secret_is_named(name, secret):
    with pytest.raises(ValueError, match="secret"):
        SCHEMES[name].check_secret(secret)


@pytest.mark.parametrize("name", JSON_ONLY)
def test_only_bearer_and_hmac_take_options(name):
    assert SCHEMES[name].clean_options({}) == {}
    with pytest.raises(ValueError, match="no options"):
        SCHEMES[name].clean_options({"header": "X"})


texts = st.text("a7 .,=%\0\ud800é²", max_size=6)
leaves = st.none() | st.booleans() | st.integers() | st.floats() | texts
junk = leaves | st.lists(leaves, max_size=2) | st.dictionaries(texts, leaves, max_size=2)


def damaged(value):
    """The value, with any part of it replaced."""
    if isinstance(value, dict):
        return st.fixed_dictionaries({key: damaged(item) for key, item in value.items()}) | junk
    if isinstance(value, list):
        return st.tuples(*map(damaged, value)) | junk
    return st.just(value) | junk


@every_scheme
@quick
@given(data=st.data())
def test_any_request_is_refused_malformed_or_storable(name, data):
    extra = [
        "content-type",
        "content-encoding",
        "ce-id",
        "ce-source",
        "x-grafana-alerting-signature",
    ]
    headers = dict(signed(name).headers)
    values = texts | texts.map("Basic {}".format)
    headers |= data.draw(st.dictionaries(st.sampled_from([*headers, *extra]), values, max_size=3))
    as_json = damaged(BODIES[name]).map(lambda value: json.dumps(value).encode())
    request = Request(headers, data.draw(as_json | st.binary(max_size=20)))
    with suppress(AuthenticationFailed):
        SCHEMES[name].verify(request, SECRET, {})
    with suppress(Malformed):
        for event in SCHEMES[name].parse(request, {}):
            assert_storable(event)


def test_real_senders_bodies_are_read():
    if not (folder := os.environ.get("NAVI_TEST_SAMPLES")):
        pytest.skip("NAVI_TEST_SAMPLES names no folder of SENDER_*.json bodies")
    paths = sorted(Path(folder).glob("*.json"))
    assert paths
    for path in paths:
        sender = path.stem.partition("_")[0]
        name, body = SAMPLE_SCHEMES.get(sender, sender), json.loads(path.read_bytes())
        result = receive(name, signed(name, path.read_bytes()))
        if "challenge" in body:
            assert result == Handshake({"challenge": body["challenge"]})
            continue
        [event] = result
        assert_storable(event)
        body.pop("token", None)
        assert event.envelope["payload"] == body, path.name
        assert event.event_type != "event", path.name
        assert event.natural_key or name == "github", path.name
