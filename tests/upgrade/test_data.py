"""Today's code opens what each release stored, and finishes its work once."""

import json
from collections import Counter
from contextlib import ExitStack
from copy import deepcopy
from types import SimpleNamespace

import psycopg
import pytest

from agents.scripted import ScriptedModel
from tests.servers.bot_api import bot_api
from tests.servers.hub import hub as hub_server
from tests.servers.postgres import INITDB, Postgres
from tests.servers.push_service import push_service
from tests.servers.website import website
from tests.stack import ROOT, eventually, model_variables
from tests.upgrade import breaks, history
from tests.upgrade.release import Upgradable


def observe(stack, call):
    """Make a call of observe.py under the stack's code, and return what it saved at `path`."""
    script = (ROOT / "tests/upgrade/observe.py").read_text()
    path = stack.folder / f"{call.partition('(')[0]}.json"
    names = f"from pathlib import Path; path = Path({str(path)!r})"
    stack.python(f"exec({f'{script}{names}; {call}'!r}, {{}})")
    return json.loads(path.read_text())


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgrade(request, release):
    if request.param == "postgresql" and not INITDB:
        pytest.skip("PostgreSQL is not installed")
    with ExitStack() as cleanup:
        agent = history.Agent()
        cleanup.callback(agent.killed.set)
        model = cleanup.enter_context(ScriptedModel(script=agent))
        hub, bot, push = map(cleanup.enter_context, (hub_server(), bot_api(), push_service()))
        servers = {"hub": hub, "bot": bot, "push": push, "ntfy": cleanup.enter_context(website())}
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

        stack.root = release.folder
        tokens, owners = history.fill(stack.start(), release, agent=agent, **servers)
        before = observe(stack, f"before({tokens}, path)")
        stack.root = ROOT
        after = observe(stack, "after(path.with_name('before.json'), path)")
        yield SimpleNamespace(
            stack=stack, owners=owners, before=before, after=after, release=release, **servers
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
    released = deepcopy(upgrade.before["tables"])
    for channel in released.get("sessions_app.Channel", ()):
        channel["takes_answers"] &= channel["name"] != "guessable"
    found = list(losses(released, upgrade.after["tables"]))
    assert not found, "\n".join(["See tests/upgrade/moved.py.", *found])


def test_rest_gives_every_released_field_its_old_value(upgrade):
    assert sum(map(len, upgrade.before["answers"].values())) > 60
    released = breaks.as_today(upgrade.before["answers"])
    if not upgrade.release.is_first:
        breaks.tell_of_guessable_topic(released[upgrade.owners.dan.token])
    found = list(losses(released, upgrade.after["answers"]))
    assert not found, "\n".join(found)


def test_a_database_made_from_the_models_is_like_one_that_every_migration_made(upgrade):
    with Upgradable() as fresh:
        if url := upgrade.stack.env.get("DATABASE_URL"):
            with psycopg.connect(url, autocommit=True) as server:
                server.execute("CREATE DATABASE fresh")
            fresh.env["DATABASE_URL"] = f"{url.rpartition('/')[0]}/fresh"
        made, migrated = (set(observe(s, "schema(path)")["parts"]) for s in (fresh, upgrade.stack))
    assert len(made) > 500
    assert (made - migrated, migrated - made) == (set(), set())


@pytest.fixture(scope="module")
def running(upgrade):
    """Today's code at work on the upgraded data, with the hub and the push service back up."""
    upgrade.push.pushes.clear()
    upgrade.hub.status, upgrade.push.status = 200, 201
    upgrade.stack.start()
    return upgrade


def test_waiting_approvals_held_events_and_duplicates_are_as_they_were(running):
    ann, bob, eve, _ = running.owners
    [released] = running.before["answers"][ann.token]["/approvals"]["results"]
    [waiting] = ann.rows("/approvals", status="pending")
    assert list(losses(released, waiting)) == []
    ann.wait_for("consent.asking", "waiting", reason="approval")

    for owner, name, reason in ((bob, "loop.held", "loop"), (eve, "budget.held", "budget")):
        assert owner.client.get("/synapse-holds").json()[reason] == 1
        owner.wait_for(name, "held", reason=reason)

    # Whether it had ended, waited or was held, an event that is sent again is not taken again.
    for owner, name in ((ann, "old.first"), (ann, "consent.asking"), (bob, "loop.held")):
        assert owner.send(name).json()["duplicate"]
        assert len(owner.rows("/synapse-deliveries", event_id=name)) == 1
    history.post_update(ann, running.bot)
    assert len(ann.rows("/synapse-deliveries", event_id=str(history.UPDATE["update_id"]))) == 1


def test_a_new_workspace_takes_no_id_that_a_person_has_had(running):
    """A deleted person's dedupe keys would make its events count as duplicates."""
    running.owners.ann.post("/workspaces", name="Ops")
    code = "from sessions_app.models import Workspace; print(*sorted(Workspace.objects.in_bulk()))"
    *personal, shared = map(int, running.stack.python(code).split())
    assert (personal, shared > 5) == ([1, 2, 3, 4], True)


def test_stored_sessions_open_and_those_of_events_count_as_the_most_private(running):
    ann = running.owners.ann
    released = running.before["answers"][ann.token]["/sessions"]["results"]
    assert {session["special"] for session in released} == {True, False}
    for session in released:
        today = ann.client.get(f"/sessions/{session['id']}").json()
        assert (today["name"], bool(today["messages"])) == (session["name"], True)
        assert "unknown" in today["sources"] or not session["special"]


def test_a_stored_backtest_of_rules_can_be_saved(running):
    ann = running.owners.ann
    backtest = ann.rows("/synapse-backtests")[-1]
    ann.post(f"/synapse-backtests/{backtest['id']}/save")
    assert [rule["name"] for rule in ann.rows("/synapse-rules")] == ["More noise"]


def test_the_unfinished_work_is_finished_once(running):
    upgrade, hub, push = running, running.hub, running.push
    ann, bob, eve, dan = running.owners
    if not upgrade.release.is_first:
        _check_buttons_and_batches(dan, upgrade.ntfy)

    [approval] = ann.rows("/approvals", status="pending")
    ann.post(f"/approvals/{approval['id']}", decision="allow")
    eve.configure(daily_token_budget=10**6)
    for owner in (bob, eve):
        owner.post("/synapse-holds/resume")
    assert (
        ann.react("old.next")["session_id"] == ann.wait_for("old.first", "finished")["session_id"]
    )

    looped = ["loop.first", "loop.held", "loop.resumed"]
    if not upgrade.release.is_first:
        looped.insert(0, "loop.counted")

    def ended(owner):
        statuses = Counter(row["status"] for row in owner.rows("/synapse-deliveries"))
        return statuses.keys() <= {"finished", "skipped", "failed"} and statuses

    assert [eventually(lambda o=owner: ended(o), interval=0.2) for owner in (ann, bob, eve)] == [
        {"finished": 9, "skipped": 1},
        {"finished": len(looped)},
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
    assert notified(bob) == looped
    assert notified(eve) == ["budget.held"]

    def at_the_hub():
        return named(event["payload"].get("message", "") for event in hub.events)

    def pushed():
        return named(message["body"] for message in push.decrypted())

    eventually(lambda: len(at_the_hub()) >= len(earlier + later) and len(pushed()) >= len(later))
    assert (at_the_hub(), pushed()) == (sorted(earlier + later), later)


def _check_buttons_and_batches(dan, ntfy):
    """Of the buttons that 0.2.0 sent, only those on a random topic still work."""
    allow = {
        path.strip("/"): json.loads(headers["X-Actions"])[0]["body"]
        for _, path, headers, _ in ntfy.requests[: len(history.TOPICS)]
    }
    answers = [dan.client.post("/answers", content=allow[t]) for t in history.TOPICS.values()]
    assert [answer.status_code for answer in answers] == [403, 200]
    dan.wait_for("phone.asking", "finished")
    assert any("“guessable” no longer answers" in n["message"] for n in dan.rows("/notifications"))

    [batch] = dan.rows("/synapse-batches")
    dan.client.post(f"/synapse-batches/{batch['id']}/release").raise_for_status()
    events = [dan.wait_for(name, "finished") for name in ("digest.one", "digest.two")]
    assert len({event["session_id"] for event in events}) == 1
