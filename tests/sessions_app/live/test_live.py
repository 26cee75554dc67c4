"""Real clients and real processes. On a cluster, the worker is another process behind Redis."""

import json
import time

import pytest
import redis
from django.test import Client
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from agents.scripted import Answer, call, route
from sessions_app.accounts import accounts
from sessions_app.conversations import chat
from sessions_app.models import Run, User
from sessions_app.notifications import inbox
from tests.factories import SessionFactory, UserFactory
from tests.stack import eventually

STORY = " ".join(f"wörd{number}🙂" for number in range(60))


def bearer(user):
    return {"Authorization": f"Bearer {accounts.create_token(user=user)}"}


def signed_in(user):
    client = Client()
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    return client


def cookie(client, origin):
    headers = {"Cookie": f"sessionid={client.cookies['sessionid'].value}"}
    return headers | ({"Origin": origin} if origin else {})


@pytest.fixture
def dial(live):
    def dial(path, headers):
        url = f"ws://127.0.0.1:{live.port}{path}"
        return connect(url, additional_headers=headers, proxy=None, open_timeout=60)

    return dial


@pytest.fixture
def is_refused(dial):
    def is_refused(path, headers):
        try:
            with dial(path, headers):
                return False
        except InvalidStatus as refusal:
            return refusal.response.status_code == 403

    return is_refused


def until(socket, type, **fields):
    """The frames up to and including the first one like this."""
    frames, deadline = [], time.monotonic() + 120
    while not (frames and frames[-1].items() >= {"type": type, **fields}.items()):
        frames.append(json.loads(socket.recv(timeout=deadline - time.monotonic())))
    return frames


def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        until(socket, "notification")
    return closed.value.rcvd.code


def text_of(frames):
    return "".join(frame["text"] for frame in frames if frame["type"] == "text_delta")


def post_event(live, target, event_id):
    body = json.dumps({"event_id": event_id, "event_type": "disk.full", "payload": {}}).encode()
    headers = target.sender.sign(body, target.secret, target.options)
    with live.client() as client:
        assert client.post(f"/webhooks/{target.pk}", content=body, headers=headers).is_success


def test_a_webhook_triggered_run_streams_to_both_sockets(live, dial, model, user, target):
    reaction = [
        route(session_key="disk"),
        call("notify", message="Full"),
        Answer(STORY, chunk_delay=0.02),
    ]
    model.queue(*reaction * 2)
    with dial("/ws/user", bearer(user)) as socket:
        assert until(socket, "session_sync") == [
            {"type": "session_sync", "unread": 0, "approvals": 0}
        ]
        post_event(live, target, "1")
        frames = until(socket, "run_finished")
    session = user.workspace.sessions.get()
    first = next(frame for frame in frames if "session_id" in frame)
    assert (first["type"], first["session_id"]) == ("session_sync", str(session.pk))
    assert text_of(frames) == STORY
    assert [frame["unread"] for frame in frames if frame["type"] == "notification"] == [1]

    with dial(f"/ws/sessions/{session.pk}", bearer(user)) as socket:
        until(socket, "session_sync")
        post_event(live, target, "2")
        frames = until(socket, "run_finished", status="finished")
    kinds = [frame["type"] for frame in frames]
    assert frames[0]["messages"][-1]["metadata"]["event_id"] == "2"
    assert kinds.index("run_started") < kinds.index("tool_call") < kinds.index("tool_result")
    assert kinds.count("text_delta") > 1
    assert text_of(frames) == STORY
    assert all(message["is_display"] for message in frames[-2]["messages"])
    assert frames[-2]["messages"][-1]["content"] == STORY


def test_a_late_client_gets_the_draft_and_then_only_the_rest(dial, model, user):
    session = SessionFactory(workspace=user.workspace)
    model.queue(Answer(STORY, chunk_delay=0.1))
    chat.send(session=session, content="Tell me a story.")
    eventually(lambda: Run.objects.exclude(draft="").exists(), timeout=120)
    with dial(f"/ws/sessions/{session.pk}", bearer(user)) as socket:
        snapshot, *frames = until(socket, "run_finished")
    assert [message["content"] for message in snapshot["messages"]] == ["Tell me a story."]
    assert snapshot["run"]["draft"]
    assert snapshot["run"]["draft"] + text_of(frames) == STORY


def test_only_the_owner_is_admitted(live, is_refused, user, admin):
    path = f"/ws/sessions/{SessionFactory(workspace=user.workspace).pk}"
    assert not is_refused(path, bearer(user))
    assert not is_refused(path, cookie(signed_in(user), live.url))
    assert is_refused(path, bearer(UserFactory()))
    assert is_refused(path, cookie(signed_in(admin), live.url))
    for headers in ({}, {"Origin": live.url}, {"Authorization": "Bearer navi_wrong"}):
        assert is_refused(path, headers)
        assert is_refused("/ws/user", headers)


def test_an_admin_only_session_is_refused_to_a_regular_user(is_refused, user):
    session = SessionFactory(workspace=user.workspace, profile_id="sysadmin")
    assert is_refused(f"/ws/sessions/{session.pk}", bearer(user))


@pytest.mark.parametrize("origin", ["https://example.org", "http://127.0.0.1:1", "null"])
def test_a_foreign_origin_is_refused_whatever_the_login(is_refused, user, origin):
    assert is_refused("/ws/user", cookie(signed_in(user), origin))
    assert is_refused("/ws/user", bearer(user) | {"Origin": origin})


def test_a_cookie_needs_an_origin(is_refused, user):
    assert is_refused("/ws/user", cookie(signed_in(user), None))


@pytest.mark.parametrize("path", ["/", "/ws/nothing", "/ws/sessions/1"])
def test_an_unknown_path_is_refused(is_refused, user, path):
    assert is_refused(path, bearer(user))


def test_an_open_socket_is_closed_once_its_right_is_gone(live, dial):
    users = [UserFactory(admin=True) for _ in range(6)]
    leaver, revoker, rekeyed, deactivated, demoted, tidy = users
    browser = signed_in(leaver)
    guarded, deleted = (
        SessionFactory(workspace=demoted.workspace, profile_id="sysadmin"),
        SessionFactory(workspace=tidy.workspace),
    )
    with (
        dial("/ws/user", cookie(browser, live.url)) as signed_out,
        dial("/ws/user", bearer(revoker)) as revoked,
        dial("/ws/user", cookie(signed_in(rekeyed), live.url)) as old_password,
        dial("/ws/user", bearer(deactivated)) as inactive,
        dial(f"/ws/sessions/{guarded.pk}", bearer(demoted)) as forbidden,
        dial(f"/ws/sessions/{deleted.pk}", bearer(tidy)) as gone,
    ):
        browser.logout()
        revoker.api_tokens.all().delete()
        rekeyed.set_password("another long password")
        rekeyed.save()
        User.objects.filter(pk=deactivated.pk).update(is_active=False)
        User.objects.filter(pk=demoted.pk).update(role="user")
        chat.delete(session=deleted)
        for user in users:
            inbox.create(workspace_id=user.workspace.pk, message="Not for these sockets.")
        sockets = [signed_out, revoked, old_password, inactive, forbidden, gone]
        assert list(map(close_code, sockets)) == [4401, 4401, 4401, 4401, 4403, 4404]


def test_a_socket_survives_idling_and_junk_and_hears_nothing_of_others(
    live, dial, model, user, target
):
    model.queue(route(), "Done.")
    other = UserFactory()
    with dial("/ws/user", bearer(user)) as socket, dial("/ws/user", bearer(other)) as bystander:
        until(bystander, "session_sync")
        socket.send("{not json")
        socket.send(b"\x00\xff")
        socket.send(json.dumps({"type": "frames"}))
        with pytest.raises(TimeoutError):
            bystander.recv(timeout=7)  # longer than a check, and than Redis's blocking read
        post_event(live, target, "1")
        assert text_of(until(socket, "run_finished")) == "Done."
        with pytest.raises(TimeoutError):
            bystander.recv(timeout=0.2)


def test_a_change_whose_frame_was_lost_is_found_in_the_database(dial, user):
    with dial("/ws/user", bearer(user)) as socket:
        until(socket, "session_sync", unread=0)
        silent = user.workspace.notifications.create(message="Written with no frame.")
        silent.unread_marks.create(membership=user.memberships.get())
        assert until(socket, "session_sync")[-1]["unread"] == 1


def test_a_socket_rejoins_after_redis_is_flushed(live, dial, model, user, target):
    if not live.is_cluster:
        pytest.skip("needs the cluster shape")
    model.queue(route(), "Done.")
    with dial("/ws/user", bearer(user)) as socket:
        until(socket, "session_sync")
        with redis.from_url(live.env["REDIS_URL"]) as broker:
            broker.flushall()
        until(socket, "session_sync")
        post_event(live, target, "1")
        assert text_of(until(socket, "run_finished")) == "Done."


def test_a_socket_reads_the_database_while_redis_is_away(live, dial, model, user, target):
    if not live.is_cluster:
        pytest.skip("needs the cluster shape")
    model.queue(route(), "Done.")
    with dial("/ws/user", bearer(user)) as socket, redis.from_url(live.env["REDIS_URL"]) as broker:
        until(socket, "session_sync")
        # Everybody else loses their connection, and is not let in again.
        broker.config_set("requirepass", "away")
        broker.client_kill_filter(_type="normal", skipme=True)
        until(socket, "session_sync")
        missed = user.workspace.notifications.create(message="Meanwhile")
        user.memberships.get().unread_marks.create(notification=missed)
        until(socket, "session_sync", unread=1)
        broker.config_set("requirepass", "")
        eventually(lambda: any(client["cmd"] == "bzpopmin" for client in broker.client_list()))
        post_event(live, target, "1")
        assert text_of(until(socket, "run_finished")) == "Done."
