import json

from hypothesis import given
from hypothesis import strategies as st

from synapse_app.routing.content import content_excerpt, gist

API = "https://api.github.com/repos/acme/api"
LINKS = {f"{name}_url": f"{API}/{name}{{/id}}" for name in map("link{}".format, range(40))}
PERSON = {"login": "ann", "id": 5, "node_id": "MDQ6VXNlcjU=", "url": API, **LINKS}
ISSUE = {
    "event_id": "e1",
    "event_type": "issues.opened",
    "payload": {
        "issue": {
            **LINKS,
            "html_url": "https://github.com/acme/api/issues/7",
            "number": 7,
            "title": "Crash on start",
            "user": PERSON,
            "assignee": None,
            "created_at": "2026-01-02T03:04:05Z",
            "body": "It fails. " * 600,
        },
        "repository": {"full_name": "acme/api", "owner": PERSON, **LINKS},
        "sender": PERSON,
    },
}


def test_a_long_event_loses_its_api_links_before_any_of_its_text():
    text = content_excerpt(ISSUE, 8000)
    issue = json.loads(text)["payload"]["issue"]
    assert issue["body"] == ISSUE["payload"]["issue"]["body"]
    assert issue["html_url"].endswith("/7")
    assert "api.github.com" not in text
    assert "API links and empty fields cut" in text


def test_a_short_event_is_shown_whole():
    event = {"payload": {"url": "https://api.shop.example/health", "error": None}}
    assert json.loads(content_excerpt(event, 8000)) == event


def test_a_link_that_an_event_is_about_stays():
    event = {"payload": {"url": "https://shop.example", "up": False, "tries": 0, "log": "x" * 2000}}
    assert json.loads(content_excerpt(event, 8000)) == event


def test_a_gist_keeps_what_tells_one_event_from_another():
    short = gist(ISSUE, 400)
    assert short["event_type"] == "issues.opened"
    assert short["payload"]["issue"]["title"] == "Crash on start"
    assert short["payload"]["issue"]["body"].startswith("It fails.")
    assert short["payload"]["sender"]["login"] == "ann"
    assert len(json.dumps(short, separators=(",", ":"))) <= 400


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


@given(st.dictionaries(st.text(), values))
def test_any_event_has_an_excerpt_and_a_gist(event):
    assert len(content_excerpt(event, 1000)) <= 1000
    assert isinstance(gist(gist(event, 1000), 400), dict)


def test_a_model_is_not_handed_a_files_base64():
    file = {"filename": "invoice.pdf", "data_base64": "JVBE" * 5000}
    shown = json.loads(content_excerpt({"payload": {"file": file}}, 24_000))
    assert shown["payload"]["file"] == {"filename": "invoice.pdf", "data_base64": "[cut]"}
