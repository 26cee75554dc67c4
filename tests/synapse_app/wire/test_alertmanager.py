import base64
import time
from datetime import timedelta

import pytest

from synapse_app.wire import AuthenticationFailed, Request
from tests.synapse_app.wire.senders import BODIES, SECRET, event_of, hex_mac, receive, signed

FIRING = BODIES["alertmanager"]


def test_a_retry_is_a_duplicate_only_until_a_reminder_can_come():
    retry = event_of("alertmanager", FIRING | {"alerts": FIRING["alerts"][::-1]})
    assert retry.dedupe_id == event_of("alertmanager").dedupe_id
    assert timedelta(0) < retry.dedupe_window < timedelta(minutes=5)


@pytest.mark.parametrize(
    "change",
    [
        {"status": "resolved"},
        {"notification_reason": "repeat interval elapsed"},
        {"alerts": FIRING["alerts"][:1]},
        {"alerts": [alert | {"startsAt": "later"} for alert in FIRING["alerts"]]},
    ],
)
def test_news_about_a_group_is_a_new_event_in_the_same_conversation(change):
    first, later = event_of("alertmanager"), event_of("alertmanager", FIRING | change)
    assert first.dedupe_id != later.dedupe_id
    assert first.natural_key == later.natural_key


@pytest.mark.parametrize("change", [{"orgId": 2}, {"groupKey": FIRING["groupKey"].upper()}])
def test_other_groups_stay_apart_in_lower_case(change):
    first, other = event_of("alertmanager"), event_of("alertmanager", FIRING | change)
    assert first.natural_key.lower() != other.natural_key.lower()


def test_basic_authentication_takes_the_secret_as_password():
    header = "basic " + base64.b64encode(f"grafana:{SECRET}".encode()).decode()
    assert event_of("alertmanager", FIRING, {"authorization": header}).event_type == "firing"


def test_grafanas_signature_is_checked_with_and_without_a_time():
    body = signed("alertmanager").body

    def sent_at(at):
        signature = hex_mac(f"{at}:".encode() + body if at else body)
        headers = {"x-grafana-alerting-signature": signature, "x-grafana-alerting-timestamp": at}
        return receive("alertmanager", Request(headers, body))

    assert sent_at("") == sent_at(str(int(time.time()))) == [event_of("alertmanager")]
    with pytest.raises(AuthenticationFailed, match="behind"):
        sent_at("1000")
    with pytest.raises(AuthenticationFailed, match="does not match"):
        receive("alertmanager", Request({"x-grafana-alerting-signature": hex_mac(b"")}, body))
