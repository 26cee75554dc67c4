import pytest

from agents.scripted import Answer
from tests import acts
from tests.factories import UserFactory
from tests.rest import client_of, listed, queries_of, refusal

URL = "/synapse-settings"
VERSIONS = "/synapse-settings/versions"
CHANGES = {
    "reactions_enabled": True,
    "push_target": "app_synapse",
    "completion_notify": "never",
    "reaction_session_ttl_minutes": 0,
    "when_busy": "queue",
    "instructions": "  Indented.\n",
    "dispatcher_instructions": "One chat is one conversation.",
    "daily_token_budget": 5,
    "loop_limit_runs": 3,
    "loop_window_minutes": 2,
}


def test_a_new_account_has_the_specified_defaults(db):
    shown = client_of(UserFactory()).get(URL).json()
    defaults = {
        "reactions_enabled": False,
        "push_target": "app",
        "completion_notify": "important",
        "reaction_session_ttl_minutes": 1440,
        "instructions": "",
        "dispatcher_instructions": "",
        "when_busy": "new_session",
        "daily_token_budget": 2_000_000,
        "source_ready": False,
    }
    assert shown | defaults == shown


def test_source_ready_is_true_with_a_source_key(user, hub):
    assert client_of(user).get(URL).json()["source_ready"] is True


def test_an_omitted_field_is_never_cleared(user):
    api = client_of(user)
    saved = api.put(URL, CHANGES).json()
    assert saved | CHANGES == saved
    assert api.put(URL).json() == saved
    assert api.put(URL, {"push_target": " App "}).json() == saved | {"push_target": "app"}


def test_what_was_read_can_be_put_back_and_makes_no_version(user):
    api = client_of(user)
    saved = api.put(URL, CHANGES).json()
    assert api.put(URL, saved | {"instructions": "  Indented.\r\n"}).json() == saved
    assert len(listed(api, VERSIONS)) == 2


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("push_target", "pigeon"),
        ("reaction_session_ttl_minutes", -1),
        ("daily_token_budget", 10**30),
        ("loop_limit_runs", 0),
        ("instructions", None),
        pytest.param("dispatcher_instructions", "x" * 50_001, id="overlong"),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_saved(user, field, value):
    api = client_of(user)
    before = api.get(URL).json()
    response = api.put(URL, CHANGES | {field: value})
    assert (response.status_code, [*response.json()["field_errors"]]) == (400, [field])
    assert api.get(URL).json() == before


@pytest.mark.parametrize("doc", ["instructions", "dispatcher_instructions"])
def test_an_edit_of_a_stale_copy_is_a_409(user, doc):
    api = client_of(user)
    read = api.get(URL).json()
    assert api.put(URL, read | {doc: "First"}).status_code == 200
    assert refusal(api.put(URL, read | {doc: "Second"})) == (409, "stale")
    assert api.get(URL).json()[doc] == "First"


def test_the_ceiling_is_shown_but_cannot_be_moved_or_passed(user):
    acts.configure(user, token_ceiling=1000)
    api = client_of(user)
    shown = api.put(URL, {"token_ceiling": None}).json()
    assert (shown["token_ceiling"], shown["tokens_allowed_today"]) == (1000, 1000)
    assert "1,000" in api.put(URL, {"daily_token_budget": 1001}).json()["detail"]


def test_todays_spend_is_shown(model, user, target):
    model.queue(Answer('{"skip": true}', tokens=70))
    acts.react(target)
    assert client_of(user).get(URL).json()["tokens_spent_today"] == 70


def test_a_version_names_its_editor_and_reason(user):
    api = client_of(user)
    saved = api.put(URL, CHANGES | {"reason": "First draft"}).json()
    [version] = api.get(f"{VERSIONS}?doc=Reaction").json()["results"]
    assert version == api.get(f"{VERSIONS}/{saved['instructions_version']}").json()
    assert [version[key] for key in ("doc", "content", "edited_by", "editor", "reason")] == [
        "reaction",
        "  Indented.\n",
        "user",
        user.username,
        "First draft",
    ]
    assert listed(api, f"{VERSIONS}?limit=1", "doc") == ["dispatcher"]
    assert len(queries_of(api, VERSIONS)) == len(queries_of(api, f"{VERSIONS}?limit=1"))


def test_restoring_makes_a_new_version_unless_it_is_stale_or_changes_nothing(user):
    old = acts.configure(user, instructions="Old").instructions_version
    acts.configure(user, instructions="New")
    api, url = client_of(user), f"{VERSIONS}/{old}/restore"
    assert refusal(api.post(url, {"based_on": old})) == (409, "stale")
    restored, again = api.post(url), api.post(url)
    assert (restored.status_code, again.status_code) == (201, 200)
    assert again.json() == restored.json()
    assert listed(api, VERSIONS, "content") == ["Old", "New", "Old"]
    assert api.get(URL).json()["instructions"] == "Old"
