import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.models import Message, Run, Session, User
from tests import acts
from tests.factories import SessionFactory


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")


@pytest.fixture
def session(user):
    return SessionFactory(workspace=user.workspace, name="Plans")


def listed(client, **query):
    return [each.name for each in client.get("/app/sessions/list", query).context["sessions"]]


def queries(client, url):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(url).status_code == 200
    return len(captured)


def test_service_sessions_are_listed_only_when_asked_for(client, user, session):
    SessionFactory(workspace=user.workspace, name="Alert", special=True)
    SessionFactory(name="Somebody else's")
    assert listed(client) == ["Plans"]
    assert listed(client, service="on") == ["Alert", "Plans"]


@pytest.mark.parametrize("typed", ["  ДИСК ", "(50%)", "полон диск", "DB-1", "tromso", "tg:42"])
def test_search_finds_a_name_a_summary_or_a_key_however_it_is_typed(client, user, session, typed):
    about = {
        "about": "db-1 in Tromsø is full",
        "conversation": user.workspace.conversations.create(key="tg:42"),
    }
    SessionFactory(workspace=user.workspace, name="Диск полон (50%)", special=True, **about)
    assert listed(client, q=typed, service="on") == ["Диск полон (50%)"]


def test_a_long_list_grows_on_request(client, user):
    SessionFactory.create_batch(51, workspace=user.workspace)
    assert "Show more" in client.get("/app/sessions").text
    assert [len(listed(client, limit=limit)) for limit in ("", "junk", 100)] == [50, 50, 51]


def test_an_event_is_a_notice_and_what_is_hidden_stays_hidden(client, model, target):
    model.queue(route(task="Check **the disk**."), call("notify", message="Full"), "Done.")
    delivery = acts.react(target, {"word": "only-in-the-envelope"})
    delivery.session.messages.create(role="system", content="some other record")
    page = client.get(delivery.session.get_absolute_url()).text
    assert "Check <strong>the disk</strong>." in page
    assert f'href="/app/activity/{delivery.pk}#envelope"' in page
    assert "Delivered: app" in page
    for hidden in ("only-in-the-envelope", "some other record", "message-user"):
        assert hidden not in page


def test_a_long_session_opens_on_its_latest_messages_and_pages_back(client, session):
    written = Message.objects.bulk_create(
        Message(session=session, role="user", content=f"[{number}]") for number in range(2000)
    )
    page = client.get(session.get_absolute_url()).text
    earlier = f"{session.get_absolute_url()}/before/{written[1950].pk}"
    assert [text in page for text in ("[1949]", "[1950]", "[1999]", earlier)] == [
        False,
        *[True] * 3,
    ]
    page = client.get(earlier).text
    assert [text in page for text in ("[1900]", "[1949]", "[1950]")] == [True, True, False]
    assert "earlier" not in client.get(f"{session.get_absolute_url()}/before/{written[50].pk}").text


def test_the_screen_makes_the_same_queries_however_much_it_shows(client, model, user, session):
    counts = []
    for _ in range(3):
        model.queue(call("list_profiles"), "Done.")
        chat.send(session=session, content="Which profiles are there?")
        acts.work()
        SessionFactory(workspace=user.workspace)
        counts.append(queries(client, session.get_absolute_url()))
    assert len(set(counts)) == 1


def test_a_refused_message_is_explained(client, session):
    url = f"{session.get_absolute_url()}/send"
    assert "100,000 characters" in client.post(url, {"content": "x" * 100_001}).text
    assert client.post(url, {"content": "One"}).status_code == 200
    busy = client.post(url, {"content": "Two"})
    assert (busy.status_code, "still at work" in busy.text) == (409, True)


@pytest.mark.parametrize(("status", "heading"), [(401, "The run failed"), (503, "Next try")])
def test_the_page_says_why_a_run_failed_or_waits(client, model, session, status, heading):
    model.script = lambda prompt: Answer(status=status)
    chat.send(session=session, content="Hello")
    acts.work()
    response = client.get(session.get_absolute_url())
    assert heading in response.text
    assert Run.objects.get().detail[:20] in response.text


def test_a_session_is_made_renamed_and_deleted(client, user):
    url = client.post("/app/sessions/new").url
    client.post(f"{url}/rename", {"name": "  Holiday\r\nplans "})
    assert user.workspace.sessions.get().name == "Holiday plans"
    assert client.post(f"{url}/delete").url == "/app/sessions"
    assert not user.workspace.sessions.exists()


def test_only_an_admin_can_pick_an_admin_only_profile(client, user, session):
    url = f"{session.get_absolute_url()}/profile"
    client.post(url, {"profile_id": "sysadmin"})
    assert Session.objects.get().profile_id == "assistant"
    assert "Only admins" in client.get(session.get_absolute_url()).text
    User.objects.update(role="admin")
    client.post(url, {"profile_id": "sysadmin"})
    assert Session.objects.get().profile_id == "sysadmin"
    User.objects.update(role="user")
    assert "cannot use the session’s profile" in client.get(session.get_absolute_url()).text


def test_another_users_session_does_not_exist(client):
    url = SessionFactory().get_absolute_url()
    for part in ("", "/before/9", "/after/0"):
        assert client.get(url + part).status_code == 404
    for part in ("send", "stop", "rename", "profile", "delete"):
        assert client.post(f"{url}/{part}", {"content": "Hello"}).status_code == 404


@pytest.mark.parametrize(
    ("text", "finish", "told"), [("I was about to", "length", "answer off"), ("", "stop", "empty")]
)
def test_a_chat_says_when_its_answer_is_cut_off_or_empty(
    client, model, session, text, finish, told
):
    choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": finish}
    stream = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
    model.script = lambda prompt: Answer(raw=stream)
    client.post(f"{session.get_absolute_url()}/send", {"content": "Hello?"})
    acts.work()
    assert told in client.get(session.get_absolute_url()).text.partition('id="tail"')[2]
