"""Ways of signing, each made by its own library where there is one."""

import base64
import json
import time
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook
from stripe import WebhookSignature

from synapse_app.wire import SCHEMES, AuthenticationFailed, Request
from tests.synapse_app.wire.senders import BODIES, SECRET, hex_mac, receive

BODY = json.dumps(BODIES["stripe"] | {"event_id": "e1"})
KEY = base64.b64encode(bytes(range(220, 252))).decode()
LISTED = {
    "header": "Stripe-Signature",
    "prefix": "v1=",
    "signed_string": "{timestamp}.{body}",
    "timestamp_header": "stripe-signature",
    "timestamp_prefix": "t=",
}


def by_the_reference_library(secret, **headers):
    now = datetime.now(UTC)
    signature = Webhook(secret).sign("m1", now, BODY)
    headers |= {"webhook-id": "m1", "webhook-timestamp": str(int(now.timestamp()))}
    return Request(headers | {"webhook-signature": signature}, BODY.encode())


def by_stripe(secret):
    return WebhookSignature.generate_signature_header(BODY, secret)


def cause_of(name, request, options=None, secret=SECRET):
    with pytest.raises(AuthenticationFailed) as failure:
        receive(name, request, options, secret)
    return failure.value.cause


@pytest.mark.parametrize("name", ["standard", "synapse", "gitlab"])
@pytest.mark.parametrize(
    "secret", [f"whsec_{KEY}", KEY, KEY.rstrip("="), "my-long_secret-of-twenty"]
)
def test_a_standard_secret_verifies_however_the_library_was_given_it(name, secret):
    assert receive(name, by_the_reference_library(secret), secret=secret)
    assert cause_of(name, by_the_reference_library("whsec_AAAB"), secret=secret) == "wrong_secret"


def test_what_remains_of_a_secret_is_no_key_if_it_is_short():
    secret = "ab--------__________cd"
    assert cause_of("standard", by_the_reference_library(secret), secret=secret) == "wrong_secret"


@pytest.mark.parametrize("secret", [f"whsec_{KEY}", "plain"])
def test_either_of_gitlabs_two_tokens_may_be_the_secret(secret):
    request = by_the_reference_library(f"whsec_{KEY}", **{"x-gitlab-token": "plain"})
    assert receive("gitlab", request, secret=secret)[0].event_id == "m1"


@pytest.mark.parametrize(("name", "options"), [("stripe", {}), ("hmac", LISTED)])
def test_one_of_several_signatures_beside_their_time_is_enough(name, options):
    secret = "whsec_not_base64"
    timestamp, right = by_stripe(secret).split(",")
    for header in (f"{timestamp},v1={'0' * 64},{right},v0=1", f"{right}; {timestamp}"):
        assert receive(name, Request({"stripe-signature": header}, BODY.encode()), options, secret)
    untimed = Request({"stripe-signature": right}, BODY.encode())
    assert cause_of(name, untimed, options, secret) == "wrong_format"
    headers = SCHEMES[name].sign(BODY.encode(), secret, options)
    assert WebhookSignature.verify_header(BODY, headers["stripe-signature"], secret, 300)


@pytest.mark.parametrize("prefix", ["", "sha256=", "v1,"])
@pytest.mark.parametrize("separator", [" ", ", "])
def test_several_plain_signatures(prefix, separator):
    header = separator.join(prefix + hex_mac(BODY.encode(), s) for s in ("old", SECRET))
    assert receive("hmac", Request({"x-signature": header}, BODY.encode()), {"prefix": prefix})


@pytest.mark.parametrize(
    "spell",
    [lambda at: str(int(at * 1000)), str, lambda at: datetime.fromtimestamp(at, UTC).isoformat()],
    ids=["milliseconds", "fraction", "ISO 8601"],
)
def test_a_time_is_read_in_its_usual_units(spell):
    options = {"signed_string": "{timestamp}{body}", "timestamp_header": "X-Time"}

    def sent(age):
        at = spell(time.time() - age)
        return Request(
            {"x-time": at, "x-signature": hex_mac(f"{at}{BODY}".encode())}, BODY.encode()
        )

    assert receive("hmac", sent(0), options)
    assert cause_of("hmac", sent(400), options) == "clock_skew"


@pytest.mark.parametrize(
    "header",
    [by_stripe(SECRET), "sha256=" + hex_mac(BODY.encode()), "a" * 40],
    ids=["Stripe's list", "a prefix", "SHA-1"],
)
def test_options_that_do_not_fit_are_not_blamed_on_the_secret(header):
    assert cause_of("hmac", Request({"x-signature": header}, BODY.encode())) == "wrong_format"


@pytest.mark.parametrize("query", ["token=a+b%2Fc=&state=down", "state=down&Token=a%2Bb/c%3D"])
def test_a_token_in_the_url_is_opt_in_and_is_not_part_of_the_event(query):
    request, allowed = Request({}, b"", query), {"token_in_url": True}
    [event] = receive("bearer", request, allowed, "a+b/c=")
    assert event.envelope["payload"] == {"state": "down"}
    assert "b/c" not in repr(request)
    assert cause_of("bearer", request, {}, "a+b/c=") == "token_in_url"
    assert cause_of("bearer", request, allowed, "another") == "wrong_secret"
