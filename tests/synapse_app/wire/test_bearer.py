import pytest

from synapse_app.wire import Malformed
from tests.synapse_app.wire.senders import event_of, receive, signed

CLOUDEVENT = {"specversion": "1.0", "id": "1", "source": "/a b", "type": "t", "subject": "s"}
BATCH = {"content-type": "Application/CloudEvents-Batch+JSON; charset=utf-8"}


@pytest.mark.parametrize("name", ["bearer", "hmac"])
@pytest.mark.parametrize("body", [{"id": 5, "state": "open"}, [1], "ring"])
def test_equal_bodies_without_an_event_id_are_separate_events(name, body):
    first, second = event_of(name, body), event_of(name, body)
    assert first.envelope["payload"] == body
    assert first.dedupe_id != second.dedupe_id


def test_an_idempotency_key_is_the_id():
    assert event_of("bearer", headers={"idempotency-key": "k"}).dedupe_id == b"k"


def test_binary_and_structured_cloudevents_are_the_same_event():
    headers = {f"ce-{name}": value.replace(" ", "%20") for name, value in CLOUDEVENT.items()}
    binary = event_of("bearer", {"n": 1}, headers | {"content-type": "application/json"})
    structured = CLOUDEVENT | {"datacontenttype": "application/json", "data": {"n": 1}}
    assert binary == event_of("bearer", structured)
    assert (binary.event_id, binary.event_type, binary.natural_key) == ("1", "t", "ce:/a b:s")
    assert event_of("bearer", b"hi", headers).envelope["payload"]["data"] == "hi"
    assert event_of("bearer", b"\xff", headers).envelope["payload"]["data_base64"] == "/w=="


def test_a_batch_gives_each_event_and_ids_are_per_source():
    batch = [CLOUDEVENT, CLOUDEVENT | {"source": "/other"}]
    first, second = receive("bearer", signed("bearer", batch, headers=BATCH))
    assert first.dedupe_id != second.dedupe_id


@pytest.mark.parametrize(
    ("batch", "cause"),
    [([], "1 to 100"), ([CLOUDEVENT] * 101, "1 to 100"), ([CLOUDEVENT, 1], "id and a source")],
)
def test_a_bad_batch_is_refused_whole(batch, cause):
    with pytest.raises(Malformed, match=cause):
        receive("bearer", signed("bearer", batch, headers=BATCH))
