"""The three recipes of docs/how-to/recipes.md, on live processes with no public address."""

import json
import re
from itertools import takewhile

from agents.scripted import call, route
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


def test_a_repository_with_a_weekly_summary(live, as_user, model):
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
    with programs.gitea() as gitea:
        post(gitea, "/api/v1/user/repos", name="parser")
        config = {
            "url": f"{live.url}/webhooks/{target['id']}",
            "content_type": "json",
            "secret": target["secret"],
        }
        post(
            gitea,
            "/api/v1/repos/ann/parser/hooks",
            type="gitea",
            config=config,
            events=["issues", "issue_comment"],
            active=True,
        )
        post(gitea, "/api/v1/repos/ann/parser/issues", title="It crashes")
        post(gitea, "/api/v1/repos/ann/parser/issues/1/comments", body="Me too")
        issue, comment = finished(as_user, 2)
    assert issue["session_id"] == comment["session_id"]
    run_schedule(as_user, name="Weekly summary", cron="0 9 * * 1")
    [summary] = listed(as_user, "/notifications", 1)
    assert "'issues.opened': 1" in summary["message"]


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
