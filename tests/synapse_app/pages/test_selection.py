"""Acting on the events that are selected in the list, and finding the way back to that list."""

import html
import re

import pytest

from agents.scripted import Answer, call, route
from synapse_app.pages.activity import filters, selection
from tests import acts

ACTIVITY = "/app/activity"
WRONG_KEY = Answer("Wrong key.", status=401)


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)


def list_form(client, query=""):
    """Shows the list, and returns a function that submits that copy of its form."""
    page = client.get(ACTIVITY + query).text
    url = html.unescape(re.search(r'id="selection"[^>]* action="([^"]+)"', page)[1])
    shown_at = re.search(r'name="shown_at" value="([^"]+)"', page)[1]

    def submit(action, *events, **more):
        fields = {"action": action, "ids": [event.pk for event in events], "shown_at": shown_at}
        return client.post(url, fields | more, follow=True)

    return submit


def failing(model, target, count, **envelope):
    model.script = lambda prompt: WRONG_KEY
    return [acts.react(target, **envelope) for _ in range(count)]


def attempts(events):
    acts.work(*events)
    return [event.attempt for event in events]


@pytest.fixture
def held(model, target, user):
    acts.configure(user, loop_limit_runs=1)
    model.script = lambda prompt: route(session_key="order:17") if prompt.is_dispatch else "Done."
    return [acts.react(target) for _ in range(3)][1:]


def test_dismissed_failures_are_replayed_from_the_filtered_list(client, model, target):
    events = failing(model, target, 3)
    client.post(f"{ACTIVITY}/failures/dismiss")
    page = list_form(client, "?reason=dispatcher_failed")("replay", *events[:2])
    assert "Replayed 2 events." in page.text
    assert page.redirect_chain == [(f"{ACTIVITY}?reason=dispatcher_failed", 302)]
    assert attempts(events) == [2, 2, 1]


@pytest.mark.parametrize("more", [{}, {"every_page": "on"}])
def test_a_stale_list_replays_no_replay_and_no_newcomer(client, model, target, more):
    events = failing(model, target, 1)
    submit = list_form(client)
    submit("replay", *events, **more)
    events += failing(model, target, 1)
    assert "Nothing to replay" in submit("replay", events[0], **more).text
    assert attempts(events) == [2, 1]


def test_every_page_means_all_that_match_up_to_a_limit(client, model, target, monkeypatch):
    monkeypatch.setattr(filters, "PAGE_SIZE", 1)
    monkeypatch.setattr(selection, "AT_ONCE", 2)
    events = failing(model, target, 1) + failing(model, target, 3, event_type="disk.full")
    page = list_form(client, f"?q=disk&before={events[-1].pk}")("replay", every_page="on")
    assert "the oldest 2, of 3" in page.text
    assert attempts(events) == [1, 2, 2, 1]


def test_every_page_of_too_wide_a_search_is_refused(client, model, target, monkeypatch):
    monkeypatch.setattr(filters, "SCAN_LENGTH", 1)
    events = failing(model, target, 2)
    assert "Narrow the search" in list_form(client, "?q=todo")("replay", every_page="on").text
    assert attempts(events) == [1, 1]


def test_an_event_whose_tools_ran_is_left_to_its_receipt(client, model, target):
    model.queue(route(), call("notify", message="Once."), "Done.")
    event = acts.react(target)
    page = list_form(client)("replay", event).text
    assert ("Left 1 event" in page, "Replayed" in page, attempts([event])) == (True, False, [1])


@pytest.mark.parametrize(("action", "status"), [("resume", "finished"), ("discard", "discarded")])
def test_only_the_selected_held_events_are_released(client, user, held, action, status):
    finished = user.workspace.delivery_set.get(status="finished")
    assert "Left out 1 event" in list_form(client)(action, held[0], finished).text
    acts.work(*held, finished)
    assert [event.status for event in [*held, finished]] == [status, "held", "finished"]


def test_another_users_event_cannot_be_selected(client, model, target, admin_target):
    events = failing(model, target, 1) + failing(model, admin_target, 1)
    assert "Nothing was done" in list_form(client)("replay", *events).text
    list_form(client)("replay", every_page="on")
    assert attempts(events) == [2, 1]


def test_a_held_row_names_its_conversation(client, held):
    assert client.get(ACTIVITY, {"status": "held"}).text.count(">order:17<") == 2


def test_the_filters_come_back_from_a_receipt_even_after_a_replay(client, model, target):
    failing(model, target, 1)
    query = "?q=todo&status=skipped"

    def address(pattern, page):
        return html.unescape(re.search(pattern, page.text)[1])

    receipt = client.get(address(r'row-link[^>]* href="([^"]+)"', client.get(ACTIVITY + query)))
    replay = address(r'action="([^"]+/replay[^"]*)"', receipt)
    replayed = client.post(replay, {"attempt": 1}, follow=True)
    refreshed = client.get(address(r'id="receipt"[^>]* hx-get="([^"]+)"', replayed))
    assert address(r'id="back"[^>]* href="([^"]+)"', refreshed) == ACTIVITY + query
