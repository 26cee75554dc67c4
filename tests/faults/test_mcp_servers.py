import os
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest

from agents import scripted
from tests.faults.agent import Agent, events_in
from tests.faults.audit import audit
from tests.faults.installation import TIMEOUT
from tests.servers.plain_mcp import Journal
from tests.stack import eventually

NOTE = "mcp__journal__note"


class NotingAgent(Agent):
    """Before `notify`, it calls an MCP server. If that fails, it stubbornly tries once more."""

    def __init__(self):
        super().__init__()
        self.seconds = 0.1
        """How long the server works on a call."""
        self.failed = set()

    def __call__(self, prompt):
        answer = super().__call__(prompt)
        calls = [c["function"] for m in prompt.messages for c in m.get("tool_calls") or ()]
        names = [call["name"] for call in calls]
        if "reply" not in names or "notify" in names:
            return answer
        [event] = events_in(calls[0]["arguments"])
        has_failed = names[-1] == NOTE and prompt.last.startswith(("Error", "Interrupted"))
        if has_failed:
            self.failed.add(event)
        if NOTE not in names:
            is_due = not prompt.last.startswith("Interrupted")
        else:
            is_due = has_failed and names.count(NOTE) == 1
            answer = scripted.call("notify", message=f"Note: #{event}#")
        return scripted.call(NOTE, text=event, seconds=self.seconds) if is_due else answer


@pytest.fixture
def journal(navi, tmp_path):
    def set_role(role):
        code = f"from sessions_app.models import User; User.objects.update(role={role!r})"
        navi.stack.manage("shell", "--no-imports", "-c", code)

    navi.up()
    navi.agent = navi.model.script = NotingAgent()
    journal = Journal(tmp_path / "journal")
    set_role("admin")
    config = journal.config(env={"LINGER": "600"})
    fields = {"kind": "mcp_stdio", "name": "journal", "config": config, "private": True}
    made = navi.owner.post("/connections", json=fields).raise_for_status().json()
    navi.owner.post("/grants", json={"tool": NOTE}).raise_for_status()
    yield journal
    navi.owner.delete(f"/connections/{made['id']}").raise_for_status()
    set_role("user")
    eventually(lambda: not journal.running)


def strike(journal, fault):
    for pid in journal.running:
        with suppress(ProcessLookupError):
            os.kill(pid, fault)


def audit_calls(navi, journal):
    audit(navi)
    made = Counter(journal.read("note"))
    assert max(made.values()) == 1, "twice: an MCP call"
    assert not {*navi.acked} - navi.agent.failed - {*made}, "never: an MCP call"


def test_random_kills_of_an_mcp_server_lose_and_repeat_nothing(navi, journal, random):
    kills = int(os.environ.get("NAVI_TEST_KILLS", 20))
    for burst in range(kills):
        made = len(journal.read("note"))
        navi.send(5)
        eventually(lambda made=made: len(journal.read("note")) > made, TIMEOUT, interval=0.02)
        time.sleep(random.uniform(0, 0.3))
        strike(journal, signal.SIGKILL)
        if burst % 4 == 1:
            navi.kill(navi.workers[0])
            navi.revive()
        navi.deny_repeats()
    audit_calls(navi, journal)
    assert len(journal.running) <= len(navi.workers)
    print(
        f"\n{navi.shape}: {len(navi.acked)} events finished, {kills} kills of an MCP server, "
        f"{len(navi.agent.failed)} of its calls interrupted, none made twice"
    )


def test_a_killed_worker_leaves_no_server_behind_even_in_a_call(navi, journal):
    navi.agent.seconds = 600
    navi.send()
    eventually(lambda: journal.read("note"))
    navi.kill(*navi.workers)
    eventually(lambda: not journal.running, timeout=10)
    navi.revive()
    audit_calls(navi, journal)
    assert navi.agent.failed == {*navi.acked}
