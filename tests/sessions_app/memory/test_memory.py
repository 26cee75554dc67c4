from agents.scripted import call
from sessions_app.connections import connections
from sessions_app.conversations import chat
from sessions_app.trust import rule
from synapse_app.routing import rulebook
from tests import acts
from tests.rest import client_of, listed
from tests.servers.website import website


def test_a_note_is_edited_deleted_and_brought_back(user, model):
    api = client_of(user)
    assert acts.results_of(model, user, call("notes", op="add", text=" Ann likes\r\ntea. "))[
        0
    ].startswith("Saved")
    url = f"/notes/{listed(api, '/notes')[0]}"
    api.patch(url, {"text": "Ann likes coffee."})
    api.delete(url)
    assert listed(api, "/notes") == []
    assert [api.post(f"{url}/undo").data["text"] for _ in range(2)] == [
        "Ann likes coffee.",
        "Ann likes tea.",
    ]
    assert api.post("/notes", {"text": "x" * 501}).status_code == 400


def test_a_long_conversation_stays_cheap_and_its_transcript_whole(target, model, client):
    rulebook.create(workspace=target.workspace, action="route", session_key="one")
    acts.configure(target.workspace.person, loop_limit_runs=1000)
    model.script = lambda prompt: "Noted." if prompt.tool_names else "So far: many events."
    for number in range(40):
        event = acts.react(target, {"text": f"number {number} " + "word " * 400})
    assert max(len(str(prompt.messages)) for prompt in model.requests) < 60_000
    assert "So far: many events." in model.requests[-1].messages[1]["content"]
    turns = listed(
        client_of(target.workspace.person),
        f"/sessions/{event.session_id}/messages?limit=500",
        "content",
    )
    assert len(turns) == 120
    client.force_login(target.workspace.person)
    assert "So far: many events." in client.get(event.session.get_absolute_url()).text


def test_a_long_page_keeps_its_last_line_and_can_be_searched(admin, model):
    log = "".join(f"step {number} ok\n" for number in range(20_000)) + "FAILED: out of disk"
    with website() as site:
        site.serve("/api/log", log)
        connections.create(workspace=admin.workspace, kind="http", name="ci", config=site.config())
        model.script = lambda prompt: "Done."
        [shown] = acts.results_of(model, admin, call("http_get", connection="ci", path="/log"))
        assert shown.endswith("FAILED: out of disk")
        assert "step 12345 " not in shown
        session = admin.workspace.sessions.get()
        model.queue(call("read_result", result=session.long_results.get().pk, search="step 12345 "))
        chat.send(session=session, content="Look.")
        acts.work()
    assert "step 12345 ok" in model.requests[-1].last
    session.refresh_from_db()
    assert rule.has_outside_text(session.sources)
