"""The recipe "A team on call" of docs/how-to/recipes.md, on live processes that are killed."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

from django.db.models import F

from agents.scripted import call
from sessions_app.accounts import accounts
from sessions_app.models import Escalation, OutboxMessage, Page
from synapse_app.models import Target
from tests.e2e.api import listed, post
from tests.e2e.test_recipes import called, named
from tests.factories import UserFactory
from tests.navi_project.commands import manage
from tests.servers import programs
from tests.servers.sshd import sshd
from tests.stack import eventually

DIAGNOSIS = "debug.log has filled the disk."
WAIT = timedelta(minutes=5)


def let_the_wait_pass():
    """As if all that has happened so far had happened five minutes earlier."""
    Page.objects.update(created_at=F("created_at") - WAIT)
    Escalation.objects.update(due_at=F("due_at") - WAIT)


def test_the_second_is_woken_once_across_a_kill_and_allows_the_fix(
    live, model, tmp_path, monkeypatch
):
    (tmp_path / "debug.log").write_text("x" * 4321)
    look, fix = f"ls -l {tmp_path}", f"echo ran >> {tmp_path}/mark"

    def sysadmin(prompt):
        event = next(m["content"] for m in reversed(prompt.messages) if m["role"] == "user")
        if '"resolved"' in event:
            return "It has resolved."
        if not called(prompt):
            return call("ssh_exec", host="web", command=look)
        if len(called(prompt)) == 1:
            assert "4321" in prompt.last
            return replace(call("ssh_exec", host="web", command=fix), text=DIAGNOSIS)
        return "Done."

    model.script = sysadmin
    with ExitStack() as running:
        host, ntfy = running.enter_context(sshd()), running.enter_context(programs.ntfy())
        # They are admins only so that their channels may lead to an ntfy on this machine.
        ann, bob, cem = people = [
            running.enter_context(
                live.client(accounts.create_token(user=UserFactory(username=name, admin=True)))
            )
            for name in ("ann", "bob", "cem")
        ]
        post(ann, "/workspaces", slug="ops", role="admin")
        ann.headers["Navi-Workspace"] = "ops"
        for newcomer in (bob, cem):
            invitation = post(ann, "/invitations", role="responder")
            post(newcomer, "/invitations/accept", token=invitation["token"])
            newcomer.headers["Navi-Workspace"] = "ops"
        config = {"url": ntfy.url(""), "answers": True}
        topics = [
            post(person, "/channels", kind="ntfy", config=config)["config"]["url"].split("/")[-1]
            for person in people
        ]

        def pages():
            """What has rung on each phone. An update that tells the outcome is silent."""
            return [[m for m in ntfy.messages(topic) if m["priority"] == 5] for topic in topics]

        def rung(*counts):
            eventually(lambda: [*map(len, pages())] == [*counts], timeout=120, interval=0.5)

        for variable, value in named("ssh", host.config()).items():
            monkeypatch.setenv(variable, str(value))
        assert manage("apply_config", "ann", "recipe:team", "--workspace", "ops").status == 0
        assert ann.put("/on-call", json={"rota": ["ann", "bob", "cem"]}).json()["now"] == "ann"
        target = Target.objects.get()
        manager = running.enter_context(
            programs.alertmanager(live.url + target.path, target.secret)
        )

        programs.alert(manager, "DiskFull")
        rung(1, 0, 0)
        eventually(lambda: not OutboxMessage.objects.filter(status="queued").exists())
        eventually(Escalation.objects.filter(due_at=F("next_step_at")).exists)
        live.kill()
        let_the_wait_pass()
        live.start()
        rung(1, 1, 0)

        [question] = pages()[1]
        assert fix in question["message"]
        assert DIAGNOSIS in question["message"]
        allow = next(each for each in question["actions"] if each["label"] == "Allow once")
        ntfy.press(allow).raise_for_status()
        listed(ann, "/synapse-deliveries", 1, status="finished")
        [entry] = listed(cem, "/audit", 1, action="approval.allowed")
        assert (entry["actor"], entry["via"]) == ("bob", "ntfy")
        eventually(lambda: "Answered by bob" in ntfy.messages(topics[0])[-1]["message"])

        programs.alert(manager, "HighLoad")
        rung(2, 1, 0)
        programs.alert(manager, "HighLoad", resolved=True)
        listed(ann, "/synapse-deliveries", 3, status="finished")
        let_the_wait_pass()
        assert not Escalation.objects.exclude(due_at=None).exists()
        rung(2, 1, 0)
    assert (tmp_path / "mark").read_text() == "ran\n"
