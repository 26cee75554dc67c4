"""Real senders in and real tools out, set up through the API of live processes."""

import subprocess
from urllib.parse import urlsplit

import pytest

from agents.scripted import call, route
from tests.e2e.api import finished, listed, post
from tests.servers import programs
from tests.servers.bot_api import bot_api, update
from tests.servers.mcp_server import TOKEN, mcp_http, stdio_config
from tests.servers.sshd import sshd


@pytest.fixture(scope="module")
def bot_server():
    with bot_api() as server:
        yield server


@pytest.fixture(scope="module")
def live_variables(bot_server):
    return {"NAVI_TELEGRAM_API_BASE": bot_server.url, "NAVI_PUBLIC_URL": "https://navi.example"}


def send_event(api):
    target = post(api, "/synapse-targets", token_ref="monitor", scheme="bearer")
    headers = {"Authorization": f"Bearer {target['secret']}"}
    api.post(f"/webhooks/{target['id']}", json={}, headers=headers).raise_for_status()


def allow_next(api):
    [approval] = listed(api, "/approvals", 1, status="pending")
    post(api, f"/approvals/{approval['id']}", decision="allow")
    return approval


def route_by(api, key):
    rule = {"action": "route", "profile_id": "assistant", "task": "Handle it."}
    post(api, "/synapse-rules", event_type="*", session_key=key, **rule)


def test_an_alert_and_its_resolution_land_in_one_conversation(live, as_user, model):
    model.script = lambda prompt: "Noted."
    route_by(as_user, "{payload.groupKey}")
    target = post(as_user, "/synapse-targets", token_ref="alerts", scheme="alertmanager")
    with programs.alertmanager(f"{live.url}/webhooks/{target['id']}", target["secret"]) as manager:
        programs.alert(manager, "DiskFull")
        finished(as_user, 1)
        programs.alert(manager, "DiskFull", resolved=True)
        firing, resolved = finished(as_user, 2)
    assert (firing["event_type"], resolved["event_type"]) == ("firing", "resolved")
    assert firing["session_id"] == resolved["session_id"]


def test_an_approved_command_runs_once_on_a_real_sshd(live, as_admin, model, tmp_path):
    command = f"echo ran >> {tmp_path}/mark; echo ok"
    model.queue(route("sysadmin"), call("ssh_exec", host="web", command=command), "Done.")
    with sshd() as server:
        config = server.config()
        post(as_admin, "/connections", kind="ssh", name="web", config=config)
        send_event(as_admin)
        assert allow_next(as_admin)["arguments"] == {"host": "web", "command": command}
        finished(as_admin, 1)
    assert (tmp_path / "mark").read_text() == "ran\n"
    assert model.requests[-1].last == "Exit status 0\nstdout:\nok\n"
    assert config["private_key"].split("\n")[3][:40] not in f"{live.log}{model.requests}"


def test_an_mcp_server_is_called_over_both_transports(live, as_admin, model):
    model.queue(route(), call("mcp__far__add", a=1, b=2), call("mcp__near__add", a=3, b=4), "Done.")
    with mcp_http() as server:
        post(as_admin, "/connections", kind="mcp_http", name="far", config=server.config())
        near = stdio_config(safe_tools=["add"])
        post(as_admin, "/connections", kind="mcp_stdio", name="near", config=near, private=True)
        send_event(as_admin)
        assert allow_next(as_admin)["tool"] == "mcp__far__add"
        finished(as_admin, 1)
    assert [prompt.last for prompt in model.requests[-2:]] == ["3", "7"]
    assert TOKEN not in f"{live.log}{model.requests}"


def test_a_telegram_chat_is_answered_and_continued(live, as_user, model, bot_server):
    post(as_user, "/telegram-bots", token=bot_server.token, allowed_chats=[7], queue=True)
    route_by(as_user, "tg:{payload.message.chat.id}")
    path, secret = urlsplit(bot_server.webhook["url"]).path, bot_server.webhook["secret_token"]
    with live.client() as telegram:
        telegram.headers["X-Telegram-Bot-Api-Secret-Token"] = secret
        for count, (text, answer) in enumerate([("I am Ann", "Hi"), ("Who am I?", "Ann")], 1):
            model.queue(call("reply", text=answer), "Answered.")
            post(telegram, path, **update(7, text))
            deliveries = finished(as_user, count)
    assert bot_server.messages == [{"chat_id": 7, "text": "Hi"}, {"chat_id": 7, "text": "Ann"}]
    assert deliveries[0]["session_id"] == deliveries[1]["session_id"]
    assert "I am Ann" in str(model.requests[-1].messages)
    for hidden in (bot_server.token, secret):
        assert hidden not in f"{live.log}{model.requests}"


def test_curl_sends_a_scan_that_is_larger_than_a_body_may_be(live, as_user, tmp_path):
    target = post(as_user, "/synapse-targets", token_ref="scanner", scheme="bearer")
    scan, url = tmp_path / "scan.bin", f"{live.url}/webhooks/{target['id']}"

    def send(megabytes):
        scan.write_bytes(bytes(range(256)) * 4096 * megabytes)
        signed_in = ["--oauth2-bearer", target["secret"], "--noproxy", "*"]
        command = [programs.find("curl"), "-s", *signed_in, "-F", f"scan=@{scan}", url]
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout

    assert "over the limit of 35 MB" in send(37)
    send(6)
    [delivery] = listed(as_user, "/synapse-deliveries", 1)
    [file] = as_user.get(f"/synapse-deliveries/{delivery['id']}").json()["files"]
    assert as_user.get(f"/files/{file['id']}").content == scan.read_bytes()
