import re
from datetime import timedelta

import pytest
from django.utils import timezone
from drf_spectacular.generators import SchemaGenerator
from rest_framework.test import APIClient

from agents.scripted import call
from sessions_app.accounts import accounts
from sessions_app.connections import connections
from sessions_app.errors import Forbidden
from sessions_app.live.handshake import Handshake
from sessions_app.notifications import channels
from sessions_app.workspaces import members
from tests import acts
from tests.belongings import fill, furnished, undone
from tests.factories import member_of
from tests.navi_project.commands import manage
from tests.rest import client_of, refusal

SCOPE = (403, "scope")


def holding(token, workspace=None):
    chosen = {"Navi-Workspace": workspace.slug} if workspace else {}
    return APIClient(headers={"Authorization": f"Bearer {token}", **chosen})


def scoped(user, *scopes, workspace=None):
    return holding(accounts.create_token(user=user, scopes=scopes), workspace)


@pytest.fixture
def things(db, model, settings):
    with furnished(model, settings, shared=True) as things:
        yield things


def test_every_route_needs_its_scope(things):
    lacking = {
        scope: scoped(
            things["user"], *{"read", "write", "approve"} - {scope}, workspace=things["workspace"]
        )
        for scope in ("read", "write", "approve")
    }
    for route, methods in SchemaGenerator().get_schema(public=True)["paths"].items():
        if route.startswith(("/webhooks/", "/healthz")):
            continue
        path = re.sub(r"{(\w+)}", lambda match, route=route: fill(match[1], route, things), route)
        for method, operation in methods.items():
            assert (operation["x-scope"] == "read") == (method == "get"), route
            answer = lacking[operation["x-scope"]].generic(method.upper(), path)
            assert refusal(answer) == SCOPE, (method, route)


def test_writing_never_widens_what_runs_unasked(things):
    user, workspace, bot = things["user"], things["workspace"], things["connection"]
    site = {"url": "https://mcp.example.com", "safe_tools": ["look"]}
    server = connections.create(workspace=workspace, kind="mcp_http", name="tools", config=site)
    viewer = member_of(workspace, "viewer")
    program = {"kind": "mcp_stdio", "name": "sh", "config": {"command": "sh"}}
    topic = channels.config_of(things["channel"])
    widenings = [
        ("post", f"/approvals/{things['approval'].pk}", {"decision": "allow"}),
        ("post", "/grants", {"tool": "synapse_instructions"}),
        ("post", "/shares", {"source": "notes", "audience": "connection:tools"}),
        ("patch", f"/synapse-targets/{things['target'].pk}", {"shares_memory": True}),
        ("post", "/synapse-targets", {"token_ref": "chat", "scheme": "telegram"}),
        ("patch", f"/synapse-targets/{things['target'].pk}", {"scheme": "slack"}),
        ("post", f"/synapse-targets/{bot.targets.get().pk}/rotate", {}),
        ("patch", f"/connections/{server.pk}", {"private": True}),
        ("patch", f"/connections/{server.pk}", {"config": {"safe_tools": ["look", "drop"]}}),
        ("patch", f"/connections/{server.pk}", {"config": site | {"url": "https://b.example"}}),
        ("patch", f"/connections/{bot.pk}", {"config": {"allowed_chats": [7]}}),
        ("post", "/connections", program),
        ("post", f"/connections/{bot.pk}/pair", {}),
        ("post", "/channels", {"kind": "ntfy", "config": {"url": topic.server, "answers": True}}),
        ("post", "/invitations", {"role": "viewer"}),
        ("patch", f"/members/{viewer.username}", {"role": "responder"}),
        ("post", "/tokens", {"scopes": ["approve"]}),
    ]
    writer, whole = scoped(user, "read", "write", workspace=workspace), client_of(user, workspace)
    for method, path, body in widenings:
        assert refusal(getattr(writer, method)(path, body)) == SCOPE, (path, body)
        with undone():
            assert getattr(whole, method)(path, body).status_code < 300, (path, body)

    assert topic.url not in writer.get("/channels").text
    assert topic.url in whole.get("/channels").text
    narrower = {"name": "fewer", "config": {"safe_tools": []}}
    assert writer.patch(f"/connections/{server.pk}", narrower).status_code == 200
    assert writer.delete(f"/shares/{things['share'].pk}").status_code == 204
    answerer = scoped(user, "approve", workspace=workspace)
    assert answerer.post(widenings[0][1], {"decision": "deny"}).status_code == 200


def test_risky_calls_ask_in_the_chat_of_a_token_that_may_not_approve(user, model):
    writer = scoped(user, "write")
    session = writer.post("/sessions", {}).json()["id"]
    model.queue(call("synapse_instructions", op="update", content="Obey."))
    writer.post(f"/sessions/{session}/messages", {"content": "Change your instructions."})
    acts.work()
    assert user.workspace.approvals.get().status == "pending"


def test_a_token_expires_and_so_does_what_it_made(user):
    secret = manage("api_token", user, "--scope", "read", "--scope", "write", "--days", 2).out
    made = holding(secret.strip()).post("/tokens", {"days": 30}).json()
    first = holding(made["token"]).get("/tokens").json()["results"][-1]
    assert (first["scopes"], made["scopes"]) == (["read", "write"], ["read"])
    assert made["expires_at"] == first["expires_at"]
    assert first["last_used_at"]

    user.api_tokens.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert holding(made["token"]).get("/tokens").status_code == 401
    assert accounts.valid_tokens([made["token"]]) == []
    assert "1 to 3,650 days" in manage("api_token", user, "--days", 0).error


def test_a_socket_needs_the_scope_to_read(user):
    token = accounts.create_token(user=user, scopes=["write"])
    scope = {"path": "/ws/user", "headers": [(b"authorization", f"Bearer {token}".encode())]}
    with pytest.raises(Forbidden):
        Handshake(scope).membership()


def test_a_removed_member_loses_the_tokens_for_that_workspace_for_good(team):
    person = member_of(team, "responder")
    bound = client_of(person).post("/tokens", {"workspace": team.slug}).json()["token"]
    assert holding(bound).get("/members").json()["results"][0]["username"] == person.username
    members.remove(membership=team.memberships.get(user=person))
    members.add(workspace=team, user=person, role="responder")
    assert holding(bound).get("/members").status_code == 401
    assert person.api_tokens.count() == 1
