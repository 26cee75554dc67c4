"""Today's code opens what the release stored, and finishes the release's work once."""

import json
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from agents.scripted import ScriptedModel
from tests.servers.bot_api import bot_api
from tests.servers.hub import hub as hub_server
from tests.servers.postgres import INITDB, Postgres
from tests.servers.push_service import push_service
from tests.stack import ROOT, eventually, model_variables
from tests.upgrade import history
from tests.upgrade.release import Upgradable


def observe(stack, call):
    """Make a call of observe.py under the stack's code, and return what it saved at `path`."""
    script = (ROOT / "tests/upgrade/observe.py").read_text()
    path = stack.folder / f"{call.partition('(')[0]}.json"
    names = f"from pathlib import Path; path = Path({str(path)!r})"
    stack.python(f"exec({f'{script}{names}; {call}'!r}, {{}})")
    return json.loads(path.read_text())


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgrade(request, release_folder):
    if request.param == "postgresql" and not INITDB:
        pytest.skip("PostgreSQL is not installed")
    with ExitStack() as cleanup:
        agent = history.Agent()
        cleanup.callback(agent.killed.set)
        model = cleanup.enter_context(ScriptedModel(script=agent))
        hub, bot, push = map(cleanup.enter_context, (hub_server(), bot_api(), push_service()))
        bot.handle_error = lambda request, address: None  # the kill breaks its pipe
        stack = cleanup.enter_context(Upgradable(**model_variables(model)))
        stack.env |= {
            "NAVI_PUBLIC_URL": stack.url,
            "NAVI_LEASE_SECONDS": "4",
            "NAVI_PUSH_ALLOW_PRIVATE": "true",
            "NAVI_TELEGRAM_API_BASE": bot.url,
            "SYNAPSE_SOURCE_URL": hub.url,
            "SYNAPSE_SOURCE_API_KEY": hub.key,
        }
        if request.param == "postgresql":
            stack.env["DATABASE_URL"] = cleanup.enter_context(Postgres()).url

        stack.root = release_folder
        tokens = stack.start().python(history.ACCOUNTS).split()
        owners = history.fill(stack, tokens, agent=agent, hub=hub, bot=bot, push=push)
        before = observe(stack, f"before({tokens}, path)")
        stack.root = ROOT
        after = observe(stack, "after(path.with_name('before.json'), path)")
        yield SimpleNamespace(
            stack=stack, owners=owners, before=before, after=after, hub=hub, bot=bot, push=push
        )


def losses(old, new, where=""):
    """Where `new` lacks or changes something of `old`. It may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from losses(value, new[key], f"{where} {key}")
            else:
                yield f"{where} {key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{where}[{index}]")
    elif old != new:
        yield f"{where} was {old!r:.200} and is {new!r:.200}"


def test_every_released_column_keeps_its_value_or_is_listed_as_moved(upgrade):
    assert [label for label, rows in upgrade.before["tables"].items() if not rows] == []
    found = list(losses(upgrade.before["tables"], upgrade.after["tables"]))
    assert not found, "\n".join(["See tests/upgrade/moved.py.", *found])


def test_rest_gives_every_released_field_its_old_value(upgrade):
    assert sum(map(len, upgrade.before["answers"].values())) > 60
    found = list(losses(upgrade.before["answers"], upgrade.after["answers"]))
    assert not found, "\n".join(found)


def test_the_unfinished_work_is_finished_once(upgrade):
    ann, bob, eve = upgrade.owners
    hub, push = upgrade.hub, upgrade.push
    push.pushes.clear()
    hub.status, push.status = 200, 201
    upgrade.stack.start()

    [approval] = ann.rows("/approvals", status="pending")
    ann.post(f"/approvals/{approval['id']}", decision="allow")
    eve.configure(daily_token_budget=10**6)
    for owner in (bob, eve):
        owner.post("/synapse-holds/resume")
    assert ann.send("old.first").json()["duplicate"]
    assert (
        ann.react("old.next")["session_id"] == ann.wait_for("old.first", "finished")["session_id"]
    )

    def ended(owner):
        statuses = Counter(row["status"] for row in owner.rows("/synapse-deliveries"))
        return statuses.keys() <= {"finished", "skipped", "failed"} and statuses

    assert [eventually(lambda o=owner: ended(o), interval=0.2) for owner in upgrade.owners] == [
        {"finished": 9, "skipped": 1},
        {"finished": 3},
        {"finished": 1},
    ]
    assert ann.client.get("/synapse-settings").json()["instructions"] == history.NEW_INSTRUCTIONS
    assert [message["text"] for message in upgrade.bot.messages] == ["«telegram.sending»"]

    # The two that waited joined their conversation in order, and shared one run.
    session = ann.wait_for("busy.thinking", "finished")["session_id"]
    messages = ann.client.get(f"/sessions/{session}").json()["messages"]
    records = [message["content"] for message in messages if message["role"] == "system"]
    assert records == ["«busy.thinking»", "«busy.second»", "«busy.third»"]

    def named(texts):
        return sorted(text.strip("«»") for text in texts if text.startswith("«"))

    def notified(owner):
        return named(row["message"] for row in owner.rows("/notifications"))

    earlier = ["chat.hello", "old.first", "retried.flaky"]
    later = ["busy.thinking", "busy.third", "consent.asking", "new.routing", "old.next"]
    later += ["telegram.sending"]
    assert notified(ann) == sorted(earlier + later)
    assert notified(bob) == ["loop.first", "loop.held", "loop.resumed"]
    assert notified(eve) == ["budget.held"]

    def at_the_hub():
        return named(event["payload"].get("message", "") for event in hub.events)

    def pushed():
        return named(message["body"] for message in push.decrypted())

    eventually(lambda: len(at_the_hub()) >= len(earlier + later) and len(pushed()) >= len(later))
    assert (at_the_hub(), pushed()) == (sorted(earlier + later), later)
