"""The recipes of docs/how-to/recipes.md, on live processes with no public address."""

import json
import re
from itertools import takewhile

import pytest

from agents.scripted import call, route
from tests import documents
from tests.e2e.api import finished, listed, post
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


def run_schedule(api, **fields):
    schedule = post(api, "/synapse-schedules", task="Sum up with search_history.", **fields)
    post(api, f"/synapse-schedules/{schedule['id']}/run")


def test_on_call_from_behind_nat(live, as_admin, model, tmp_path):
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
    target = post(as_admin, "/synapse-targets", token_ref="alerts", scheme="alertmanager")
    rule = {
        "action": "route",
        "profile_id": "sysadmin",
        "session_key": "{payload.groupKey}",
        "when_busy": "reconsider",
    }
    post(as_admin, "/synapse-rules", target_id=target["id"], **rule)
    with (
        sshd() as host,
        programs.ntfy() as ntfy,
        programs.alertmanager(f"{live.url}/webhooks/{target['id']}", target["secret"]) as manager,
    ):
        post(as_admin, "/connections", kind="ssh", name="web", config=host.config())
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
    url = f"{live.url}/webhooks/{target['id']}"
    config = {"url": url, "content_type": "json", "secret": target["secret"]}
    hook = {"type": "gitea", "config": config, "events": ["issues", "issue_comment"]}
    post(gitea, f"/api/v1/repos/ann/{name}/hooks", active=True, **hook)
    return f"/api/v1/repos/ann/{name}"


def test_a_repository_with_a_weekly_summary(live, as_user, model, gitea):
    model.script = lambda prompt: (
        summarise(prompt) if "Sum up" in str(prompt.messages) else "Noted."
    )
    target = post(as_user, "/synapse-targets", token_ref="forge", scheme="github")
    post(
        as_user,
        "/synapse-rules",
        target_id=target["id"],
        event_type="issue*",
        action="route",
        session_key="issue:{payload.issue.number}",
        wait_seconds=3,
    )
    repository = add_repository(gitea, "parser", live, target)
    post(gitea, f"{repository}/issues", title="It crashes")
    post(gitea, f"{repository}/issues/1/comments", body="Me too")
    issue, comment = finished(as_user, 2)
    assert issue["session_id"] == comment["session_id"]
    run_schedule(as_user, name="Weekly summary", cron="0 9 * * 1")
    [summary] = listed(as_user, "/notifications", 1)
    assert "'issues.opened': 1" in summary["message"]


def test_label_new_issues(live, as_admin, model, gitea):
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
    target = post(as_admin, "/synapse-targets", token_ref="forge", scheme="github")
    post(as_admin, "/synapse-rules", target_id=target["id"], event_type="issue*", action="route")
    repository = add_repository(gitea, "app", live, target)
    post(gitea, f"{repository}/labels", name="bug", color="#ee0701")
    token = post(gitea, "/api/v1/users/ann/tokens", name="navi", scopes=["write:issue"])["sha1"]
    config = {
        "url": str(gitea.base_url.join("/api/v1")),
        "headers": {"Authorization": f"token {token}"},
        "safe_requests": ["POST /repos/ann/app/issues/*/labels"],
    }
    post(as_admin, "/connections", kind="http", name="gitea", config=config)
    post(as_admin, "/shares", source="target:forge", audience="connection:gitea")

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


def test_invoices_by_mail(live, as_admin, model):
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
    rule = {"condition": "payload.attachments", "action": "route", "task": "Handle the invoice."}
    post(as_admin, "/synapse-rules", event_type="mail.*", **rule)
    invoice = documents.mail_with({"invoice.pdf": documents.pdf("Total: 1,284.50 EUR")}, "Invoice")
    with programs.dovecot() as dovecot, programs.mailpit() as mailpit, programs.ntfy() as ntfy:
        channel = post(as_admin, "/channels", kind="ntfy", config={"url": ntfy.url("")})
        topic = channel["config"]["url"].rpartition("/")[2]
        smtp = {"smtp_host": "127.0.0.1", "smtp_port": mailpit.port, "smtp_security": "none"}
        post(as_admin, "/connections", kind="imap", name="mail", config=dovecot.config(**smtp))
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


def test_mail_triage_with_a_morning_digest(live, as_admin, model):
    def triage(prompt):
        if prompt.is_dispatch:
            return route(task="Triage this mail.")
        return summarise(prompt) if "Sum up" in str(prompt.messages) else "Nothing is asked."

    model.script = triage
    post(
        as_admin,
        "/synapse-rules",
        event_type="mail.*",
        condition="payload.is_auto_reply",
        action="ignore",
    )
    with programs.dovecot() as dovecot:
        post(as_admin, "/connections", kind="imap", name="mail", config=dovecot.config())
        invoice = {"Auto-Submitted": "auto-generated", "List-Unsubscribe": "<mailto:x@example.org>"}
        away = {"Auto-Submitted": "auto-replied"}
        dovecot.deliver(programs.mail(1, **away), programs.mail(2, **invoice))
        finished(as_admin, 1)
    assert len(listed(as_admin, "/synapse-deliveries", 1, reason="rule")) == 1
    run_schedule(as_admin, name="Morning digest", cron="0 8 * * *")
    [digest] = listed(as_admin, "/notifications", 1)
    assert digest["message"] == "Summary: {'mail.received': 2}"
