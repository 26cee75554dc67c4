import pytest

from synapse_app.clock import timers
from synapse_app.models import Delivery, Schedule
from tests import acts
from tests.factories import RuleFactory
from tests.rest import client_of, listed, refusal

URL = "/synapse-schedules"


@pytest.fixture
def api(user, clock):
    clock.set("2027-01-04T06:00Z")
    acts.configure(user, time_zone="Europe/Berlin")
    return client_of(user)


def add(api, **fields):
    answer = api.post(URL, {"name": "Plants", "task": "Water them.", "action": "notify"} | fields)
    assert answer.status_code == 201, answer.data
    return answer.data


def test_each_due_time_fires_once_in_the_users_zone(api, user, clock):
    assert add(api, cron=" 0  8 * * * ")["next_at"] == "2027-01-04T07:00:00Z"
    acts.work()
    assert acts.told(user) == []
    clock.advance(hours=1)
    acts.work()
    acts.skip_waits()
    acts.work()
    assert acts.told(user) == ["Water them."]
    assert listed(api, "/synapse-deliveries", "event_type") == ["schedule.due"]
    assert listed(api, URL, "next_at") == ["2027-01-05T07:00:00Z"]


def test_after_downtime_it_fires_once_and_says_what_it_missed(api, clock):
    add(api, cron="0 8 * * *")
    clock.advance(days=3, hours=3, seconds=10)
    acts.work()
    assert (
        Delivery.objects.get().understood
        == "It fired 3 days 2 hours late. 3 later times were missed."
    )


def test_a_firing_waits_for_its_predecessor(api, model, clock):
    schedule = add(api, cron="* * * * *", action="route")
    model.queue(acts.LATER, "Done.", "Done.")
    for _ in range(3):
        clock.advance(minutes=1)
        acts.work()
    assert Delivery.objects.count() == 1
    assert refusal(api.post(f"{URL}/{schedule['id']}/run")) == (409, "unfinished")
    for _ in range(2):
        acts.skip_waits()
        acts.work()
    assert listed(api, "/synapse-deliveries", "status") == ["finished"] * 2


def test_the_agent_gets_the_task_as_the_users_word_with_the_local_time(api, model, user):
    RuleFactory(workspace=user.workspace, action="ignore")
    model.queue("Done.")
    api.post(f"{URL}/{add(api, cron='0 8 * * *', action='route')['id']}/run")
    acts.work()
    [prompt] = model.requests
    assert "It is Monday 2027-01-04 07:00 (Europe/Berlin)" in prompt.last
    assert "2027" not in prompt.system
    assert "untrusted" not in prompt.last
    assert user.workspace.sessions.get().name == "Plants"


def test_a_pause_makes_up_for_nothing_and_a_new_zone_moves_it(api, user, clock):
    url = f"{URL}/{add(api, cron='0 8 * * *')['id']}"
    assert api.patch(url, {"is_active": False}).data["next_at"] is None
    clock.advance(days=2)
    api.patch(url, {"is_active": True})
    api.put("/synapse-settings", {"time_zone": "america/new york"})
    acts.work()
    assert (acts.told(user), api.get(url).data["next_at"]) == ([], "2027-01-06T13:00:00Z")


def test_one_time_without_an_offset_is_local(api, user, clock):
    assert add(api, at="2027-01-08T09:00")["next_at"] == "2027-01-08T08:00:00Z"
    clock.set("2027-01-08T08:00Z")
    acts.work()
    assert (acts.told(user), listed(api, URL, "next_at")) == (["Water them."], [None])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cron": "0 0 31 2 *"}, "day-of-month"),
        ({"cron": "0 9 *"}, "five fields"),
        ({"cron": "61 * * * *"}, "minute"),
        ({"at": "2020-01-01T00:00Z"}, "has passed"),
        ({"at": "Friday"}, "Write a time"),
        ({"at": ""}, "either"),
        ({"at": "9999-12-31T23:59:59Z"}, "at the latest"),
        ({}, "either"),
        ({"cron": "* * * * *", "at": "2030-01-01"}, "either"),
    ],
)
def test_bad_input_is_refused_with_its_cause(api, fields, cause):
    answer = api.post(URL, {"task": "x"} | fields)
    assert (answer.status_code, cause in answer.text) == (400, True)


def test_an_unknown_zone_and_too_many_are_refused(api, monkeypatch):
    assert "unknown" in api.put("/synapse-settings", {"time_zone": "Mars/Base"}).text
    monkeypatch.setattr(timers, "MAX_TIMERS", 1)
    add(api, cron="0 8 * * *")
    assert refusal(api.post(URL, {"task": "x", "cron": "0 8 * * *"})) == (400, "limit")


def test_the_pages_add_show_and_edit_one(api, client, user):
    client.force_login(user)
    preview = client.get("/app/upcoming/times", {"cron": "0 8 * * 1-5"}).text
    assert "Monday through Friday" in preview
    assert "Mon 4 Jan, 08:00 · Tue 5 Jan, 08:00 · Wed 6 Jan, 08:00" in preview
    form = {"task": "<b>Go</b>", "action": "notify", "level": "info", "is_active": "on"}
    page = client.post(
        "/app/upcoming/schedules/new", form | {"at": "2027-02-01T09:00"}, follow=True
    )
    assert "&lt;b&gt;Go" in page.text
    schedule = Schedule.objects.get()
    client.post(schedule.get_absolute_url(), form | {"cron": "0 9 * * 1", "name": "Go"})
    assert listed(api, URL, "next_at") == ["2027-01-04T08:00:00Z"]
