"""A notification leads to its cause, and a transcript keeps what happened in it."""

import re

import pytest

from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.pages import turns
from sessions_app.runs import lifecycle
from synapse_app.replay import replay
from tests import acts


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)


@pytest.fixture
def event(model, target):
    model.queue(route(), call("notify", message="The disk is full."), "Done.")
    return acts.react(target)


def opened(client, user):
    return client.get(f"/app/notifications/{user.workspace.notifications.get().pk}", follow=True)


@pytest.mark.parametrize("later", [0, turns.PAGE_SIZE, 3 * turns.PAGE_SIZE])
def test_a_notification_opens_at_its_turn_and_no_other_is_lost(client, user, event, later):
    for number in range(later):
        event.session.messages.create(role="user", content=f"Later {number}.")
    page = opened(client, user).text
    assert "The disk is full." in page.split("is-cause")[1].split('id="turn-')[0]
    while gap := re.search(r'<button id="between"[^>]* hx-get="([^"]+)"', page):
        page = page.replace(gap[0], client.get(gap[1]).text)
    assert re.findall(r"Later (\d+)\.", page) == [str(number) for number in range(later)]


@pytest.mark.parametrize("at", ["x", "-1", "9" * 30, "123456"])
def test_a_position_that_names_no_turn_opens_the_end(client, event, at):
    page = client.get(event.session.get_absolute_url(), {"at": at}).text
    assert ("Done." in page, "is-cause" in page) == (True, False)


@pytest.mark.parametrize("replayed", [False, True])
def test_with_its_session_deleted_it_opens_the_receipt(client, user, event, replayed):
    chat.delete(session=event.session)
    if replayed:
        replay(delivery=event, confirm=True)
    assert opened(client, user).redirect_chain[-1][0] == event.get_absolute_url()


def test_with_no_receipt_either_it_says_so(client, user, model):
    acts.results_of(model, user, call("notify", message="Hello."))
    chat.delete(session=user.workspace.sessions.get())
    assert "has been deleted" in opened(client, user).text


@pytest.mark.parametrize("message", ["word " * 2000, "line\n" * 20])
def test_a_long_notification_is_listed_short_and_kept_whole(client, user, message):
    user.workspace.notifications.create(message=message)
    page = client.get("/app/notifications").text
    link = re.search(r"row-link[^>]*>([^<]*)<", page)[1]
    assert (len(link) <= 240, link.count("\n") < 4, message in page) == (True, True, True)


def test_the_end_of_a_stopped_or_failed_run_stays_in_its_place(client, user, model):
    session = chat.create(workspace=user.workspace, name="A chat")
    chat.send(session=session, content="First.")
    lifecycle.stop(session=session)
    model.queue(Answer("Wrong key.", status=401), "At last.")
    for content in ("Second.", "Third."):
        chat.send(session=session, content=content)
        acts.work()
    page = client.get(session.get_absolute_url()).text
    told = ["First.", "The run was stopped", "Second.", "The run failed", "Wrong key", "At last."]
    assert re.findall("|".join(told), page) == told
    assert "I will leave its task undone" not in page


@pytest.mark.parametrize("name", ["", " \t\u3000"])
def test_a_blank_name_is_refused(client, user, name):
    session = chat.create(workspace=user.workspace, name="Kept")
    page = client.post(f"{session.get_absolute_url()}/rename", {"name": name}, follow=True)
    assert ("cannot be blank.</a>" in page.text, user.workspace.sessions.get().name) == (
        True,
        "Kept",
    )
