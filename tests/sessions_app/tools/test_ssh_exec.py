import re

import pytest

from agents.scripted import call, route
from sessions_app.connections import connections
from sessions_app.errors import Conflict
from sessions_app.models import User
from tests import acts
from tests.factories import TargetFactory
from tests.servers.sshd import sshd


@pytest.fixture(scope="module")
def server():
    with sshd() as running:
        yield running


@pytest.fixture
def host(admin, server):
    return connections.create(
        workspace=admin.workspace, kind="ssh", name="web", config=server.config()
    )


@pytest.fixture
def order(model, admin_target):
    def order(command, host="web"):
        """An event that leads to this command."""
        model.reset()
        model.queue(route("sysadmin"), call("ssh_exec", host=host, command=command), "Done.")
        return acts.react(admin_target)

    return order


def answer(delivery, decision):
    acts.decide(delivery.session.approvals.get(), decision=decision)
    acts.work(delivery)


def test_in_a_chat_a_command_runs_unasked_and_reports_its_status(model, admin, host, logs):
    results = acts.results_of(
        model,
        admin,
        call("ssh_exec", host=" Web ", command="echo привет; echo oh >&2; exit 3"),
        call("ssh_exec", host="127.0.0.1", command="true"),
        profile_id="sysadmin",
    )
    assert results == [
        "Exit status 3\nstdout:\nпривет\n\nstderr:\noh\n",
        "Error: There is no such host. Choose from: web.",
    ]
    assert "PRIVATE KEY" not in f"{model.requests}{logs}"


def test_output_that_repeats_the_password_is_hidden(model, admin, host):
    connections.update(connection=host, config={"password": "hunter2hunter2"})
    echo = call("ssh_exec", host="web", command="echo hunter2'hunter2'")
    results = acts.results_of(model, admin, echo, profile_id="sysadmin")
    assert results == ["Exit status 0\nstdout:\n[hidden]\n"]


@pytest.mark.parametrize(("decision", "written"), [("allow", "x\n"), ("deny", "")])
def test_after_an_event_a_command_waits_for_its_answer(host, order, tmp_path, decision, written):
    (mark := tmp_path / "mark").touch()
    delivery = order(f"echo x >> {mark}")
    assert (delivery.reason, mark.read_text()) == ("approval", "")
    answer(delivery, decision)
    assert (delivery.status, mark.read_text()) == ("finished", written)


def test_only_the_exact_safe_command_asks_nothing(host, order):
    connections.update(connection=host, config={"safe_commands": "uptime\r\necho hi\r\n"})
    assert order("echo hi").status == "finished"
    for command in ("echo hi; true", "echo hi\ntrue", "ECHO hi"):
        assert order(command).reason == "approval"


def test_a_pattern_is_tried_on_past_commands_and_then_lets_its_own_run(admin, client, host, order):
    for command in ("df -h /", "df -h / > /tmp/full"):
        assert order(command).reason == "approval"
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")
    url = f"/app/settings/connections/{host.pk}/patterns"
    page = client.post(url, {"safe_patterns": "df -h *\r\n"}).text
    assert re.findall("Would (run|ask)", page) == ["ask", "run"]
    assert "Would" not in client.post(url, {"safe_patterns": "sh *"}).text
    connections.update(connection=host, config={"safe_patterns": ["df -h *"]})
    assert order("df -h /").status == "finished"


def test_always_covers_this_command_on_this_host(admin, host, server, order):
    connections.create(workspace=admin.workspace, kind="ssh", name="db", config=server.config())
    answer(order("echo hi"), "always")
    assert order("echo hi").status == "finished"
    assert order("echo ho").reason == "approval"
    assert order("echo hi", host="db").reason == "approval"


def test_a_grant_does_not_pass_to_the_next_host_of_that_name(admin, host, server, order):
    answer(order("echo hi"), "always")
    unanswered = order("echo ho")
    connections.delete(connection=host)
    assert not admin.workspace.grants.exists()
    connections.create(workspace=admin.workspace, kind="ssh", name="web", config=server.config())
    with pytest.raises(Conflict, match="no longer waiting"):
        answer(unanswered, "always")
    acts.work()
    assert "has changed" in unanswered.session.messages.get(role="tool").content
    assert not admin.workspace.grants.exists()
    assert order("echo hi").reason == order("echo ho").reason == "approval"


def test_an_approval_is_void_if_the_account_on_the_host_changes(host, order):
    delivery = order("echo hi")
    connections.update(connection=host, config={"username": "nobody"})
    acts.work()
    assert "has changed" in delivery.session.messages.get(role="tool").content


def test_an_approved_command_does_not_run_once_the_role_is_lost(admin, host, order, tmp_path):
    delivery = order(f"touch {tmp_path}/mark")
    User.objects.filter(pk=admin.pk).update(role="user")
    answer(delivery, "allow")
    assert delivery.reason == "profile_forbidden"
    assert not (tmp_path / "mark").exists()


def test_a_profile_that_the_host_does_not_name_has_no_such_tool(model, admin, host):
    connections.update(connection=host, profiles=["secretary"])
    acts.results_of(model, admin, profile_id="sysadmin")
    assert "ssh_exec" not in model.requests[-1].tool_names


@pytest.mark.parametrize("role", ["admin", "user"])
def test_an_operators_open_profile_gets_no_admin_tool(model, admin, host, settings, tmp_path, role):
    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles" / "open.toml").write_text(
        'name = "Open"\ndescription = "d"\nprompt = "p"\ntools = ["ssh_exec", "tgclient", "notify"]'
    )
    settings.NAVI_DATA_DIR = tmp_path
    connections.update(connection=host, profiles=["open"])
    bot = {"token": "1:a", "allowed_chats": [1]}
    connections.create(
        workspace=admin.workspace, kind="telegram", name="bot", config=bot, profiles=["open"]
    )
    User.objects.filter(pk=admin.pk).update(role=role)
    model.queue(route("open"), "Done.")
    assert acts.react(TargetFactory(workspace=admin.workspace)).profile_id == "open"
    assert model.requests[-1].tool_names == ["notify"]
