"""Who is on call: handovers, overrides, and people who come and go."""

import pytest

from sessions_app.accounts import removal
from sessions_app.models import Rota, User
from sessions_app.on_call import rota
from tests.factories import member_of
from tests.rest import client_of, listed, refusal

WEEKLY = {"rota": ["ann", "bob", "cem"], "handover": "0 9 * * 1"}


@pytest.fixture
def api(user, team, crew, clock):
    clock.set("2030-03-26T12:00Z")  # a Tuesday, five days before Berlin's clocks go forward
    api = client_of(user, team)
    api.put("/synapse-settings", {"time_zone": "Europe/Berlin"})
    return api


def state(api, *names):
    answer = api.get("/on-call").data
    return tuple(answer[name] for name in names or ("now", "next", "next_at"))


def test_a_rota_is_read_back_as_it_was_put(api, user, team):
    assert state(api, "rota", "now", "next") == ([], None, None)
    steps = [{"after_seconds": 60, "to": " Everyone"}, {"after_seconds": 90, "to": "CEM"}]
    answer = api.put("/on-call", {"rota": [" Bob", "ann"], "escalation": steps}).data
    assert (answer["rota"], answer["now"], answer["next"]) == (["bob", "ann"], "bob", "ann")
    assert [step["to"] for step in answer["escalation"]] == ["everyone", "cem"]
    assert answer["unreachable"] == [user.username]
    assert api.put("/on-call", answer).data == answer
    assert team.audit_entries.filter(action="rota.changed").get().actor == user.username


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"rota": ["ann", "nobody"]}, "nobody"),
        ({"rota": ["ann", "ANN"]}, "twice"),
        ({"rota": ["vic"]}, "viewer"),
        ({"handover": "mondays"}, "five fields"),
        ({"escalation": [{"after_seconds": 59, "to": "next"}]}, "60"),
        ({"escalation": [{"after_seconds": 60, "to": "vic"}]}, "viewer"),
        ({"escalation": [{"after_seconds": 60, "to": "next"}] * 11}, "at most 10"),
    ],
)
def test_a_wrong_rota_is_refused_with_its_cause(api, team, body, words):
    member_of(team, "viewer", username="vic")
    answer = api.put("/on-call", WEEKLY | body)
    assert (answer.status_code, words in answer.text) == (400, True)
    assert state(api, "rota") == ([],)


def test_handovers_keep_to_the_wall_clock_across_daylight_saving(api, clock):
    api.put("/on-call", WEEKLY)
    assert state(api) == ("ann", "bob", "2030-04-01T07:00:00Z")
    clock.set("2030-04-01T06:59Z")
    assert state(api, "now") == ("ann",)
    clock.set("2030-04-01T07:00Z")
    assert state(api, "now", "rota") == ("bob", ["bob", "cem", "ann"])
    clock.set("2030-10-28T07:30Z")  # 30 handovers have passed, and the clocks have gone back
    assert state(api) == ("ann", "bob", "2030-10-28T08:00:00Z")
    rota.store_handovers()
    assert Rota.objects.get().handover_at.month == 10
    assert state(api) == ("ann", "bob", "2030-10-28T08:00:00Z")


@pytest.mark.parametrize(("eve", "morning"), [("03-30", "03-31"), ("10-26", "10-27")])
def test_a_handover_in_a_skipped_or_repeated_hour_happens_once(api, clock, eve, morning):
    clock.set(f"2030-{eve}T12:00Z")
    api.put("/on-call", WEEKLY | {"handover": "30 2 * * *"})
    clock.set(f"2030-{morning}T12:00Z")
    assert state(api, "now") == ("bob",)


def test_a_new_time_zone_moves_the_handover_and_not_the_turn(api):
    api.put("/on-call", WEEKLY)
    api.put("/synapse-settings", {"time_zone": "Asia/Tokyo"})
    assert state(api) == ("ann", "bob", "2030-04-01T00:00:00Z")


def test_an_override_counts_for_its_time_and_the_newest_wins(api, clock):
    api.put("/on-call", WEEKLY)
    span = {"starts_at": "2030-03-27T09:00", "ends_at": "2030-04-02T09:00"}
    made = api.post("/on-call/overrides", {"username": "Cem"} | span).data
    assert (made["username"], state(api)) == ("cem", ("ann", "cem", "2030-03-27T08:00:00Z"))
    clock.set("2030-03-28T12:00Z")
    assert state(api) == ("cem", "bob", "2030-04-02T07:00:00Z")
    newer = api.post("/on-call/overrides", {"username": "bob", "ends_at": "2030-03-29T00:00Z"}).data
    assert state(api, "now", "next") == ("bob", "cem")
    api.delete(f"/on-call/overrides/{newer['id']}")
    assert state(api, "now") == ("cem",)
    clock.set("2030-04-03T12:00Z")
    assert (state(api, "now"), listed(api, "/on-call/overrides")) == (("bob",), [])


def test_a_responder_takes_a_shift_but_gives_none(api, team, crew):
    bob, span = client_of(crew["bob"], team), {"ends_at": "2030-04-02T09:00Z"}
    assert refusal(bob.post("/on-call/overrides", {"username": "ann"} | span)) == (403, "role")
    made = bob.post("/on-call/overrides", {"username": "bob"} | span).data
    own = f"/on-call/overrides/{made['id']}"
    assert refusal(bob.patch(own, {"username": "ann"})) == (403, "role")
    assert "after it starts" in bob.patch(own, {"starts_at": "2031-01-01T00:00Z"}).text
    assert state(api, "now") == ("bob",)


@pytest.mark.parametrize("loss", ["removed", "demoted", "deactivated", "deleted"])
def test_whoever_can_no_longer_respond_loses_their_place(api, crew, clock, loss):
    api.put("/on-call", WEEKLY | {"escalation": [{"after_seconds": 60, "to": "ann"}]})
    clock.advance(weeks=2)
    api.post("/on-call/overrides", {"username": "ann", "ends_at": "2031-01-01T00:00Z"})
    {
        "removed": lambda: api.delete("/members/ann"),
        "demoted": lambda: api.patch("/members/ann", {"role": "viewer"}),
        "deactivated": lambda: User.objects.filter(username="ann").update(is_active=False),
        "deleted": lambda: removal.delete(user=crew["ann"]),
    }[loss]()
    steps = [{"after_seconds": 60, "to": "next"}]
    assert state(api, "now", "rota", "escalation") == ("cem", ["cem", "bob"], steps)
    assert listed(api, "/on-call/overrides") == []
