import pytest

from agents.scripted import call, route
from sessions_app.models import Session
from tests import acts
from tests.factories import SessionFactory
from tests.rest import client_of, listed, queries_of, refusal


def test_a_chat_is_created_answered_and_read_back(model, user):
    api = client_of(user)
    created = api.post("/sessions", {})
    assert (created.status_code, created.json()["profile_id"]) == (201, "assistant")
    url = f"/sessions/{created.json()['id']}"
    model.queue(call("list_profiles"), "Hello to you.")
    assert api.post(f"{url}/messages", {"content": "Hello"}).status_code == 202
    assert api.get(url).json()["run"]["status"] == "running"
    acts.work()
    session = api.get(url).json()
    assert [m["role"] for m in session["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert session["messages"][-1]["content"] == "Hello to you."
    assert session["run"]["status"] == "finished"
    assert [made["name"] for made in session["run"]["tool_calls"]] == ["list_profiles"]


def test_only_the_context_holds_the_hidden_turn_with_the_envelope(model, user, target):
    model.queue(route(task="Water the fern."), "Done.")
    delivery = acts.react(target, {"plant": "nephrolepis"})
    session = client_of(user).get(f"/sessions/{delivery.session_id}").json()
    record = session["messages"][0]
    assert (record["content"], record["metadata"]["source"]) == ("Water the fern.", "synapse_event")
    assert "nephrolepis" not in str(session["messages"])
    [hidden] = [turn for turn in session["context"] if not turn["is_display"]]
    assert "nephrolepis" in hidden["content"]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("", ["service", "chat"]),
        ("special=", ["service", "chat"]),
        ("special=true", ["service"]),
        ("special=%20FALSE", ["chat"]),
    ],
)
def test_special_picks_a_kind_and_omitting_it_lists_both(user, query, names):
    SessionFactory(workspace=user.workspace, name="chat")
    SessionFactory(workspace=user.workspace, name="service", special=True)
    assert listed(client_of(user), f"/sessions?{query}", "name") == names


def test_special_must_be_true_or_false(user):
    assert "special" in client_of(user).get("/sessions?special=maybe").json()["field_errors"]


def test_only_an_admin_who_asks_sees_other_peoples_sessions_and_never_inside(user, admin):
    session = SessionFactory(workspace=user.workspace)
    api = client_of(admin)
    assert listed(api, "/sessions") == []
    assert listed(api, "/sessions?all=true", "user") == [user.username]
    assert api.get(f"/sessions/{session.pk}").status_code == 404
    assert api.get(f"/sessions/{session.pk}?all=true").status_code == 400
    assert refusal(client_of(user).get("/sessions?all=true")) == (403, "admin_only")


@pytest.mark.parametrize("url", ["/sessions", "/sessions?all=true"])
def test_the_list_makes_a_constant_number_of_queries(admin, url):
    api = client_of(admin)
    SessionFactory(workspace=admin.workspace)
    few = len(queries_of(api, url))
    SessionFactory.create_batch(3, workspace=admin.workspace)
    SessionFactory.create_batch(3)
    assert len(queries_of(api, url)) == few


@pytest.mark.parametrize(
    ("profile_id", "answer"),
    [("sysadmin", (403, "admin_only")), ("dispatcher", (400, "invalid")), ("x", (400, "invalid"))],
)
def test_a_profile_out_of_reach_is_refused_and_changes_nothing(user, profile_id, answer):
    api, session = client_of(user), SessionFactory(workspace=user.workspace, name="Old")
    fields = {"profile_id": profile_id, "name": "New"}
    assert refusal(api.post("/sessions", fields)) == answer
    assert refusal(api.patch(f"/sessions/{session.pk}", fields)) == answer
    assert [*Session.objects.values_list("name", "profile_id")] == [("Old", "assistant")]


def test_a_session_is_renamed_and_switched_field_by_field(admin):
    api, session = client_of(admin), SessionFactory(workspace=admin.workspace)
    api.patch(f"/sessions/{session.pk}", {"name": " Disk \n space "})
    api.patch(f"/sessions/{session.pk}", {"profile_id": " SysAdmin"})
    session.refresh_from_db()
    assert (session.name, session.profile_id) == ("Disk space", "sysadmin")


def test_a_message_is_refused_until_the_active_run_is_stopped(model, user):
    api, url = client_of(user), f"/sessions/{SessionFactory(workspace=user.workspace).pk}"
    api.post(f"{url}/messages", {"content": "One"})
    assert refusal(api.post(f"{url}/messages", {"content": "Two"})) == (409, "run_active")
    assert api.post(f"{url}/stop").json() == {"stopped": True}
    assert api.post(f"{url}/stop").json() == {"stopped": False}
    assert api.post(f"{url}/messages", {"content": "Two"}).status_code == 202


@pytest.mark.parametrize("length", [0, 100_001])
def test_an_empty_or_overlong_message_is_refused(user, length):
    url = f"/sessions/{SessionFactory(workspace=user.workspace).pk}/messages"
    response = client_of(user).post(url, {"content": "x" * length})
    assert [*response.json()["field_errors"]] == ["content"]


def test_a_demoted_admin_cannot_write_in_an_admin_only_session(user):
    url = f"/sessions/{SessionFactory(workspace=user.workspace, profile_id='sysadmin').pk}/messages"
    assert refusal(client_of(user).post(url, {"content": "Hi"})) == (403, "admin_only")


def test_deleting_a_session_ends_its_run(model, user):
    api, session = client_of(user), SessionFactory(workspace=user.workspace)
    api.post(f"/sessions/{session.pk}/messages", {"content": "Hi"})
    assert api.delete(f"/sessions/{session.pk}").status_code == 204
    assert listed(api, "/sessions") == []
    assert user.workspace.run_set.get().status == "stopped"


def test_profiles_are_those_of_the_accounts_role(user, admin):
    assert listed(client_of(user), "/profiles") == ["assistant"]
    assert sorted(listed(client_of(admin), "/profiles")) == ["assistant", "secretary", "sysadmin"]


def test_profiles_take_a_limit_like_any_list(admin):
    api = client_of(admin)
    first = api.get("/profiles?limit=2").json()
    rest = api.get(first["next"]).json()
    assert (len(first["results"]), rest["next"]) == (2, None)
    assert first["results"] + rest["results"] == api.get("/profiles").json()["results"]
    assert refusal(api.get("/profiles?limit=501")) == (400, "invalid")
