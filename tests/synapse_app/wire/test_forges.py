import json
from urllib.parse import urlencode

import pytest

from synapse_app.wire import SCHEMES, Request
from tests.synapse_app.wire.senders import BODIES, SECRET, event_of, hex_mac, receive

PAYLOAD = BODIES["github"] | {"title": "a+b & ü=%"}
FORM = urlencode({"payload": json.dumps(PAYLOAD, ensure_ascii=False)}).encode()


def test_githubs_published_signature_is_reproduced():
    headers = SCHEMES["github"].sign(b"Hello, World!", "It's a Secret to Everybody", {})
    assert headers["x-hub-signature-256"] == (
        "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    )


def test_a_form_gives_the_same_event_as_json():
    assert event_of("github", FORM) == event_of("github", PAYLOAD)


def test_gitea_signs_the_json_inside_a_form():
    headers = {
        "x-gitea-signature": hex_mac(json.dumps(PAYLOAD, ensure_ascii=False).encode()),
        "x-gitea-delivery": "d1",
        "x-gitea-event": "issues",
    }
    assert receive("github", Request(headers, FORM)) == [event_of("github", PAYLOAD)]


def test_a_ping_is_an_event_and_holds_no_secret():
    event = event_of("github", {"zen": "Hi", "secret": SECRET}, {"x-github-event": "ping"})
    assert (event.event_type, event.envelope["payload"]) == ("ping", {"zen": "Hi"})


@pytest.mark.parametrize(
    ("fields", "kind", "key"),
    [
        ({"pull_request": {"number": 3}}, "pull_request", "gh:o/r#3"),
        ({"issue": {"number": 3}, "comment": {}}, "issue_comment", "gh:o/r#3"),
        ({"ref": "refs/heads/main", "commits": []}, "push", "gh:o/r:refs/heads/main"),
        ({"ref": "main", "ref_type": "branch"}, "ping", "gh:o/r:refs/heads/main"),
        ({"ref": "v1", "ref_type": "tag"}, "ping", "gh:o/r:refs/tags/v1"),
    ],
)
def test_github_conversations(fields, kind, key):
    body = json.dumps({"repository": {"full_name": "o/r"}, **fields}).encode()
    [event] = receive("github", Request(SCHEMES["github"].sign(body, SECRET, {}), body))
    assert (event.event_type, event.natural_key) == (kind, key)


def test_a_gitlab_comment_joins_its_issue():
    note = BODIES["gitlab"] | {"object_kind": "note", "object_attributes": {}, "issue": {"iid": 3}}
    assert event_of("gitlab", note).natural_key == event_of("gitlab").natural_key


def test_old_gitlab_events_that_share_a_uuid_stay_apart():
    headers = {"idempotency-key": "", "x-gitlab-event-uuid": "u"}
    first, retry, other = (event_of("gitlab", {"n": n}, headers).dedupe_id for n in (1, 1, 2))
    assert first == retry != other
