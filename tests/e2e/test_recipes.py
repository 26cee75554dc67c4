"""The shipped recipes, applied as files, on live processes with no public address."""

import json
import re
from contextlib import ExitStack
from itertools import takewhile

import pytest

from agents.scripted import call, route
from tests import documents
from tests.e2e.api import finished, listed, post
from tests.navi_project.commands import manage
from tests.servers import programs
from tests.servers.sshd import sshd
from tests.stack import eventually


def called(prompt):
    """The tools that have been called since the latest event."""
    turn = takewhile(lambda message: message["role"] != "user", reversed(prompt.messages))
    return [
        call["function"]["name"] for message in turn for call in message.get("tool_calls") or ()
    ]


def summarise(prompt):
    if not called(prompt):
        return call("search_history", query="", since="2020-01-01")
    if "notify" in called(prompt):
        return "Done."
    found = json.loads(re.search(r"<history>\n(.*)\n", prompt.last)[1])
    return call("notify", message=f"Summary: {found['by_type']}")


@pytest.fixture
def apply(monkeypatch):
    """Applies a shipped recipe, with these variables, and returns its target."""

    def apply(user, name, **variables):
        for variable, value in variables.items():
            monkeypatch.setenv(variable, str(value))
        assert manage("apply_config", user, f"recipe:{name}").out.endswith("changes made.\n")
        assert manage("apply_config", user, f"recipe:{name}", "--plan").out == "No changes.\n"
        return user.workspace.targets.get()

    return apply


def named(prefix, config):
    return {f"{prefix}_{name}".upper(): value for name, value in config.items()}


def look_each_second(api):
    [mailbox] = listed(api, "/connections", 1)
    api.patch(f"/connections/{mailbox['id']}", json={"config": {"interval": 1}}).raise_for_status()


def run_schedule(api):
    [schedule] = listed(api, "/synapse-schedules", 1)
    post(api, f"/synapse-schedules/{schedule['id']}/run")


def test_on_call_from_behind_nat(live, admin, as_admin, apply, model, tmp_path):
    command = f"echo ran >> {tmp_path}/mark"

    def on_call(prompt):
        event = next(m["content"] for m in reversed(prompt.messages) if m["role"] == "user")
        plan = [
            call("ssh_exec", host="web", command=command),
            call("follow_up", task="Check again.", in_seconds=600),
        ]
        if '"resolved"' in event:
            plan = [call("follow_up", op="cancel")]
        return [*plan, "Done."][len(called(prompt))]

    model.script = on_call
    with sshd() as host, programs.ntfy() as ntfy, ExitStack() as later:
        target = apply(admin, "on-call", **named("ssh", host.config()))
        manager = later.enter_context(programs.alertmanager(live.url + target.path, target.secret))
        config = {"url": ntfy.url(""), "answers": True}
        topic = post(as_admin, "/channels", kind="ntfy", config=config)["config"]["url"]
        programs.alert(manager, "DiskFull")
        [question] = eventually(lambda: ntfy.messages(topic.rpartition("/")[2]), interval=0.5)
        assert command in question["message"]
        allow, deny = question["actions"]
        for action in (allow, allow, deny):
            ntfy.press(action).raise_for_status()
        [firing] = finished(as_admin, 1)
        [follow_up] = listed(as_admin, "/synapse-schedules", 1)
        assert follow_up["session_id"] == firing["session_id"]

        programs.alert(manager, "DiskFull", resolved=True)
        finished(as_admin, 2)
    assert (tmp_path / "mark").read_text() == "ran\n"
    assert as_admin.get("/synapse-schedules").json()["results"] == []


@pytest.fixture(scope="module")
def gitea():
    with programs.gitea() as client:
        yield client


def add_repository(gitea, name, live, target):
    post(gitea, "/api/v1/user/repos", name=name)
    url = live.url + target.path
    config = {"url": url, "content_type": "json", "secret": target.secret}
    hook = {"type": "gitea", "config": config, "events": ["issues", "issue_comment"]}
    post(gitea, f"/api/v1/repos/ann/{name}/hooks", active=True, **hook)
    return f"/api/v1/repos/ann/{name}"


def test_a_repository_with_a_weekly_summary(live, user, as_user, apply, model, gitea):
    model.script = lambda prompt: (
        summarise(prompt) if "Look up the last" in str(prompt.messages) else "Noted."
    )
    target = apply(user, "repository")
    user.workspace.rules.update(wait_seconds=3)
    repository = add_repository(gitea, "parser", live, target)
    post(gitea, f"{repository}/issues", title="It crashes")
    post(gitea, f"{repository}/issues/1/comments", body="Me too")
    issue, comment = finished(as_user, 2)
    assert issue["session_id"] == comment["session_id"]
    run_schedule(as_user)
    [summary] = listed(as_user, "/notifications", 1)
    assert "'issues.opened': 1" in summary["message"]


def test_label_new_issues(live, admin, as_admin, apply, model, gitea):
    def send(path, **body):
        path = f"/repos/ann/app/issues/1/{path}"
        return call(
            "http_send", connection="gitea", method="POST", path=path, body=json.dumps(body)
        )

    model.queue(
        call("http_get", connection="gitea", path="/repos/ann/app/labels"),
        send("labels", labels=["bug"]),
        send("comments", body="Which version is this?"),
        "Done.",
    )
    token = post(gitea, "/api/v1/users/ann/tokens", name="navi", scopes=["write:issue"])["sha1"]
    target = apply(admin, "labels", GITEA_URL=str(gitea.base_url).rstrip("/"), GITEA_TOKEN=token)
    repository = add_repository(gitea, "app", live, target)
    post(gitea, f"{repository}/labels", name="bug", color="#ee0701")

    post(gitea, f"{repository}/issues", title="It crashes")
    [asked] = listed(as_admin, "/approvals", 1)
    issue = gitea.get(f"{repository}/issues/1").json()
    assert ([label["name"] for label in issue["labels"]], issue["comments"]) == (["bug"], 0)
    assert asked["summary"].endswith("/issues/1/comments")
    post(as_admin, f"/approvals/{asked['id']}", decision="allow")
    echoes = listed(as_admin, "/synapse-deliveries", 2, reason="echo")
    assert [each["event_type"] for each in echoes] == [
        "issues.label_updated",
        "issue_comment.created",
    ]
    assert len(finished(as_admin, 1)) == 1


def test_invoices_by_mail(live, admin, as_admin, apply, model):
    def secretary(prompt):
        match called(prompt):
            case []:
                return call("read_file", name="invoice.pdf")
            case ["read_file"]:
                return call("notify", message=re.search(r"Total: .* EUR", prompt.last)[0])
            case ["notify", "read_file"]:
                return call("reply", text="Thank you.")
        return "Done."

    model.script = secretary
    invoice = documents.mail_with({"invoice.pdf": documents.pdf("Total: 1,284.50 EUR")}, "Invoice")
    with programs.dovecot() as dovecot, programs.mailpit() as mailpit, programs.ntfy() as ntfy:
        channel = post(as_admin, "/channels", kind="ntfy", config={"url": ntfy.url("")})
        topic = channel["config"]["url"].rpartition("/")[2]
        smtp = {"smtp_host": "127.0.0.1", "smtp_port": mailpit.port, "smtp_security": "none"}
        apply(admin, "invoices", **named("mail", dovecot.config(**smtp)))
        look_each_second(as_admin)
        dovecot.deliver(b"Message-ID: <2031@example.com>\n" + invoice)
        [draft] = listed(as_admin, "/approvals", 1)
        eventually(lambda: "1,284.50 EUR" in str(ntfy.messages(topic)), interval=0.5)
        assert mailpit.messages() == []

        answer = {"decision": "allow", "arguments": {"text": "We pay on Friday."}}
        taps = [as_admin.post(f"/approvals/{draft['id']}", json=answer) for _ in range(2)]
        assert [tap.status_code for tap in taps] == [200, 409]
        finished(as_admin, 1)
        [sent] = mailpit.messages()
        headers = mailpit.client.get(f"/api/v1/message/{sent['ID']}/headers").json()
    assert (sent["Text"].strip(), sent["Subject"]) == ("We pay on Friday.", "Re: Invoice")
    assert (headers["To"], headers["In-Reply-To"]) == (["bob@example.com"], ["<2031@example.com>"])


def test_mail_triage_with_a_morning_digest(live, admin, as_admin, apply, model):
    def triage(prompt):
        if prompt.is_dispatch:
            return route(task="Triage this mail.")
        return (
            summarise(prompt) if "Look up the mail" in str(prompt.messages) else "Nothing is asked."
        )

    model.script = triage
    with programs.dovecot() as dovecot:
        apply(admin, "mail-triage", **named("mail", dovecot.config()))
        look_each_second(as_admin)
        invoice = {"Auto-Submitted": "auto-generated", "List-Unsubscribe": "<mailto:x@example.org>"}
        away = {"Auto-Submitted": "auto-replied"}
        dovecot.deliver(programs.mail(1, **away), programs.mail(2, **invoice))
        finished(as_admin, 1)
    assert len(listed(as_admin, "/synapse-deliveries", 1, reason="rule")) == 1
    run_schedule(as_admin)
    [digest] = listed(as_admin, "/notifications", 1)
    assert digest["message"] == "Summary: {'mail.received': 2}"
