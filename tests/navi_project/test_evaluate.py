import json

import pytest

from agents.scripted import Answer, route, skip
from navi_project.evaluation.labelled import SHIPPED, LabelledUser
from tests.navi_project.commands import manage


def event(name, right, **fields):
    return {"event_type": "note", "payload": {"name": name}, "right": right, **fields}


@pytest.fixture
def events_file(tmp_path):
    def write(*events):
        path = tmp_path / "events.json"
        text = json.dumps({"name": "Ann", "role": "admin", "events": events})
        path.write_text(text, encoding="utf-8-sig")
        return path

    return write


def test_the_shipped_set_has_three_users_and_no_scored_event_among_the_pins():
    users = [LabelledUser.model_validate_json(path.read_text()) for path in SHIPPED]
    assert [len(user.scored) for user in users] == [40, 40, 40]
    for user in users:
        pinned = [event.payload for event in user.events if event.pinned]
        assert pinned
        assert not any(event.payload in pinned for event in user.scored)


def test_it_runs_on_the_shipped_set_without_a_database(model):
    model.script = lambda prompt: skip()
    assert "Calls: 6." in manage("evaluate", "--limit", 1).out
    assert [len(request.messages) > 2 for request in model.requests] == [False] * 3 + [True] * 3


def test_each_figure_counts_what_it_says(model, events_file):
    cases = [
        (event("a", "skip"), skip()),
        (event("b", "skip"), "I am a teapot"),
        (event("c", "sysadmin"), skip()),
        (event("d", "sysadmin", conversation="x"), route("sysadmin", session_key="one")),
        (event("e", "sysadmin", conversation="x"), route("assistant", session_key="one")),
        (event("f", "assistant", conversation="y"), route(session_key="two")),
        (event("g", "assistant"), route(session_key="two")),
    ]
    model.queue(*(answer for _, answer in cases))
    path = events_file(event("PINNED", "skip", pinned=True), *(each for each, _ in cases))
    printed = " ".join(manage("evaluate", path, "--pins", "with").out.split())
    assert (
        "Skip and profile right 4 of 7 (57%) Skip right 5 of 7 (71%) Profile right 3 of 4 (75%) "
        "Conversation right 2 of 4 (50%) Wanted events dropped 1 of 5 (20%) "
        "and notified 0 of 5 (0%) and only listed 0 of 5 (0%) and skipped unnoticed 1 of 5 (20%) "
        "Unwanted events raised 1 of 2 (50%) by a reaction 0 of 2 (0%) "
        "by a notification 1 of 2 (50%) Unwanted, only listed 0 of 2 (0%) "
        "Unusable answers 1 of 7 (14%)"
    ) in printed
    assert all("PINNED" in r.messages[1]["content"] for r in model.requests)
    assert not any("PINNED" in r.last for r in model.requests)


def test_a_skip_is_noticed_as_it_would_be_in_the_app(model, events_file):
    model.script = lambda prompt: skip()
    path = events_file(
        *(event("fire", "sysadmin", pinned=True), event("lunch", "skip", pinned=True)),
        *(event("fire", "sysadmin"), event("lunch", "skip"), event("lunch", "sysadmin")),
        *[event("new", "sysadmin", event_type="other")] * 2,
    )
    printed = " ".join(manage("evaluate", path, "--pins", "with").out.split())
    assert (
        "and notified 1 of 4 (25%) and only listed 1 of 4 (25%) and skipped unnoticed 2 of 4 (50%) "
        "Unwanted events raised 0 of 1"
    ) in printed
    assert "Calls: 2." in manage("evaluate", path, "--pins", "with", "--half", "even").out


def test_a_failing_model_gets_no_score(model):
    model.queue(Answer("bad key", status=401))
    outcome = manage("evaluate")
    assert "bad key" in outcome.error
    assert "right" not in outcome.out


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([event("a", "plumber")], "“plumber” is not one of skip, assistant"),
        ([event("a", "skip", pinned=True)], "no event that is not pinned"),
        ([{"event_type": "a", "payload": {}}], "events.0.right: Field required"),
    ],
)
def test_a_mistake_in_a_file_is_named(model, events_file, events, message):
    assert message in manage("evaluate", events_file(*events)).error


def test_it_needs_a_model():
    assert "Set NAVI_MODEL" in manage("evaluate").error
