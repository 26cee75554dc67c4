import json

import pytest
from rest_framework.test import APIClient

from agents.drivers.ssh_keys import fingerprint
from tests.servers.mcp_server import TOKEN, mcp_http
from tests.servers.sshd import sshd

SERVER = {"url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": f"Bearer {TOKEN}"}}


def api(user):
    client = APIClient()
    client.force_authenticate(user)
    return client


def add(user, kind="mcp_http", config=SERVER):
    return api(user).post("/connections", {"kind": kind, "name": "cal", "config": config})


def test_credentials_go_in_and_never_come_out(admin):
    made, client = add(admin), api(admin)
    url = f"/connections/{made.data['id']}"
    changed = client.patch(url, {"config": {"safe_tools": ["add"]}, "profiles": ["assistant"]})
    moved = client.patch(url, {"config": {"url": "http://127.0.0.1:9/other"}})
    answers = [made, changed, moved, client.get(url), client.get("/connections")]
    assert [answer.status_code for answer in answers] == [201, 200, 400, 200, 200]
    assert not any(TOKEN in answer.text for answer in answers)
    assert moved.data["code"] == "credentials_needed"
    assert changed.data["config"] == {
        "url": SERVER["url"],
        "time_limit": 60,
        "safe_tools": ["add"],
        "offered_tools": None,
        "oauth_client_id": "",
        "oauth_scopes": [],
    }
    assert (changed.data["credentials"], changed.data["profiles"]) == (["headers"], ["assistant"])
    assert client.delete(url).status_code == 204
    assert client.get("/connections").data["results"] == []


@pytest.mark.parametrize(
    "config", [[], {}, {"url": None}, {"url": "\ud800"}, {"\x00": 1}, SERVER | {"headers": [TOKEN]}]
)
def test_a_bad_config_is_a_400(admin, config):
    body = json.dumps({"kind": "mcp_http", "name": "cal", "config": config})
    answer = api(admin).post("/connections", body, content_type="application/json")
    assert answer.status_code == 400
    assert TOKEN not in answer.text


def test_a_regular_user_is_refused_what_is_for_admins(user):
    assert add(user).status_code == 403
    assert add(user, "mcp_stdio", {"command": "true"}).status_code == 403
    assert api(user).post("/ssh-host-keys", {"address": "127.0.0.1", "port": 9}).status_code == 403


def test_another_users_connection_is_not_there(admin, user):
    url, client = f"/connections/{add(admin).data['id']}", api(user)
    answers = [
        client.get(url),
        client.patch(url, {}),
        client.delete(url),
        client.post(f"{url}/test"),
    ]
    assert {answer.status_code for answer in answers} == {404}
    assert client.get("/connections").data["results"] == []


def test_testing_a_server_lists_its_tools_or_says_why_not(admin):
    with mcp_http() as server:
        made = add(admin, config=server.config(safe_tools=["add"]))
        url = f"/connections/{made.data['id']}/test"
        tools = api(admin).post(url).data["tools"]
        server.outage = 401
        failed = api(admin).post(url).data
    assert (
        tools[0].items() >= {"name": "add", "description": "Add two numbers.", "safe": True}.items()
    )
    assert tools[0]["offered"]
    assert tools[0]["tokens"] > 0
    assert not any(tool["safe"] for tool in tools[1:])
    assert not failed["ok"]
    assert "HTTP 401" in failed["detail"]


def test_a_fetched_host_key_can_be_pinned_and_tested(admin):
    with sshd() as server:
        where = {"address": "127.0.0.1", "port": server.port}
        shown = api(admin).post("/ssh-host-keys", where).data
        made = add(admin, "ssh", server.config(host_key=shown["key"]))
        assert api(admin).post(f"/connections/{made.data['id']}/test").data["ok"]
    assert shown["fingerprint"] == fingerprint(made.data["config"]["host_key"])
    assert "PRIVATE" not in made.text


def test_a_bot_is_connected_in_one_request(user, telegram):
    body = {"token": telegram.token, "allowed_chats": [7], "name": "Family"}
    answer = api(user).post("/telegram-bots", body)
    assert answer.status_code == 201
    assert answer.data["connection"]["config"] == {"allowed_chats": [7], "owner_id": None}
    assert telegram.webhook["url"].endswith(answer.data["target_id"])
    assert telegram.token not in answer.text
    assert telegram.webhook["secret_token"] not in answer.text
    assert api(user).post("/telegram-bots", body).status_code == 409
