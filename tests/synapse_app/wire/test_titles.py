import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synapse_app.wire import SOURCES

ALERT = {"labels": {"alertname": "DiskFull", "instance": "db-1:9100"}}
REPOSITORY = {"repository": {"full_name": "acme/shop"}}
PROJECT = {"project": {"path_with_namespace": "acme/shop"}}
ADA = {"from": {"first_name": "Ada"}}
TITLES = [
    ("imap", {"from": "a@example.org", "from_name": "Ada", "subject": "Lunch?"}, "Ada: Lunch?"),
    ("imap", {"from": "a@example.org", "subject": ""}, "a@example.org: (no subject)"),
    ("alertmanager", {"status": "firing", "alerts": [ALERT]}, "Firing: DiskFull on db-1:9100"),
    (
        "alertmanager",
        {"status": "resolved", "alerts": [ALERT] * 3},
        "Resolved: DiskFull on db-1:9100, and 2 more",
    ),
    ("github", REPOSITORY | {"issue": {"number": 12, "title": "No cart"}}, "acme/shop#12: No cart"),
    (
        "github",
        REPOSITORY | {"ref": "refs/heads/main", "head_commit": {"message": "Mend it\n\nLong"}},
        "acme/shop main: Mend it",
    ),
    (
        "github",
        REPOSITORY | {"workflow_run": {"name": "CI", "conclusion": "failure"}},
        "acme/shop: CI (failure)",
    ),
    ("gitlab", PROJECT | {"object_attributes": {"title": "No cart"}}, "acme/shop: No cart"),
    (
        "gitlab",
        PROJECT | {"object_attributes": {"ref": "main", "status": "failed"}},
        "acme/shop: main (failed)",
    ),
    (
        "slack",
        {"event": {"text": "<@U1> is <https://a.example|it> up &amp; well?"}},
        "is it up & well?",
    ),
    ("telegram", {"message": ADA | {"text": "Good\r\nmorning"}}, "Ada: Good morning"),
    ("telegram", {"message": ADA | {"voice": {"file_id": "x"}}}, "Ada: (voice)"),
    ("telegram", {"callback_query": ADA | {"data": "secret"}}, "Ada: (pressed a button)"),
    (
        "stripe",
        {"type": "charge.failed", "data": {"object": {"id": "ch_1"}}},
        "charge.failed: ch_1",
    ),
    ("bearer", {"specversion": "1.0", "subject": "db", "data": {"msg": "Down"}}, "db: Down"),
    ("bearer", [{"Message": "Backup done"}], "Backup done"),
    ("hmac", {"name": "nightly", "title": "Backup \u202edone"}, "Backup done"),
    ("standard", {"data": {"title": "请求" * 900}}, ("请求" * 60)[:119] + "…"),
    ("synapse", {"message": {"text": "Hello"}}, "Hello"),
    ("synapse", {"count": 3, "title": " "}, "the.type"),
    ("bearer", {"size": 3, "data": {"Host": "db-1"}}, "the.type on db-1"),
    ("bearer", {"name": "disk", "host": "db-1"}, "disk on db-1"),
    ("clock", {"name": "Morning briefing", "task": "Sum up."}, "Morning briefing"),
]


@pytest.mark.parametrize(("scheme", "payload", "title"), TITLES)
def test_each_scheme_says_what_its_event_is(scheme, payload, title):
    assert SOURCES[scheme].title({"event_type": "the.type", "payload": payload}) == title


NAMES = ["", "0", "alerts", "commonLabels", "alertname", "message", "text", "specversion", "data"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=8,
)


@settings(max_examples=200)
@given(ANY_JSON)
def test_any_payload_gets_one_short_line(payload):
    for scheme in SOURCES.values():
        title = scheme.title({"event_type": "", "payload": payload})
        assert 0 < len(title) <= 120
        assert title.splitlines() == [title]
