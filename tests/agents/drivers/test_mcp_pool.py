import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.drivers import mcp, mcp_pool, tether
from agents.drivers.configs import McpHttpServer, McpStdioServer
from agents.drivers.mcp_pool import Pool, Server
from agents.tools import OutcomeUnknown, ToolError, Unreachable
from tests.servers.mcp_server import mcp_http
from tests.servers.plain_mcp import Journal
from tests.stack import eventually

pytestmark = pytest.mark.once


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def pool():
    pool = Pool(lambda: 2)
    yield pool
    pool.end()


@pytest.fixture
def note(pool, journal):
    """Calls the server of this key, and returns the id of the process that answered."""

    def note(text="", *, key="a", seconds=0, time_limit=60):
        config = McpStdioServer(**journal.config(time_limit=time_limit))
        arguments = {"text": text, "seconds": seconds}
        return int(pool.call(Server(key, config, allow_private=True), "note", arguments).text)

    return note


@pytest.fixture
def threads():
    with ThreadPoolExecutor(20) as threads:
        yield threads


def test_a_burst_starts_one_program(note, journal, threads):
    assert {*threads.map(note, range(20))} == {*journal.started} == {note()}


def test_past_the_bound_the_program_that_is_least_wanted_makes_room(pool, note, journal):
    with pool.holding("a"):
        held, _, third = (note(key=key) for key in "abc")
        assert journal.running == [held, third]


def test_while_every_program_is_busy_a_call_waits_and_is_never_in_doubt(note, journal, threads):
    busy = [threads.submit(note, key, key=key, seconds=3) for key in "ab"]
    eventually(lambda: len(journal.read("note")) == 2)
    patient = threads.submit(note, "patient", key="c")
    with pytest.raises(Unreachable, match="All 2 MCP programs"):
        note("hasty", key="d", time_limit=1)
    assert patient.result() in journal.running
    assert all(call.result() for call in busy)
    assert (sorted(journal.read("note")), len(journal.running)) == (["a", "b", "patient"], 2)


def test_an_idle_program_is_ended_unless_a_run_holds_it(pool, note, journal, monkeypatch):
    both = [note(key="a"), note(key="b")]
    pool.end_idle()
    assert journal.running == both
    monkeypatch.setattr(mcp_pool, "IDLE_SECONDS", 0)
    with pool.holding("a"):
        pool.end_idle()
    assert journal.running == both[:1]
    pool.end_idle()
    assert journal.running == []


def test_ending_a_session_lets_its_call_finish(pool, note, journal, threads):
    call = threads.submit(note, seconds=0.5)
    eventually(lambda: journal.read("note"))
    pool.end()
    assert ([call.result()], journal.running) == (journal.started, [])


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_program_that_died_or_froze_between_calls_costs_no_call(
    note, journal, fault, monkeypatch
):
    os.kill(note("first"), fault)
    monkeypatch.setattr(mcp, "SILENCE_SECONDS", 1)
    assert [note("second")] == journal.running
    assert journal.read("note") == ["first", "second"]


def test_a_death_leaves_only_the_call_under_way_in_doubt(note, journal, threads):
    under_way = threads.submit(note, "cut off", seconds=60)
    eventually(lambda: journal.read("note"))
    waiting = [threads.submit(note, "waited") for _ in range(3)]
    os.kill(*journal.running, signal.SIGKILL)
    assert isinstance(under_way.exception(), OutcomeUnknown)
    assert {call.result() for call in waiting} == {*journal.running}
    assert journal.read("note") == ["cut off", *["waited"] * 3]


def test_a_program_that_hangs_in_a_call_is_replaced(note, journal):
    with pytest.raises(OutcomeUnknown, match="in time"):
        note("hangs", seconds=60, time_limit=1)
    assert [note("next")] == journal.running
    assert journal.read("note") == ["hangs", "next"]


def test_a_busy_program_is_not_taken_for_a_hanging_one(note, journal, threads, monkeypatch):
    first = threads.submit(note, seconds=2.5)
    eventually(lambda: journal.read("note"))
    monkeypatch.setattr(mcp, "SILENCE_SECONDS", 1)
    assert note() == first.result()


def test_calls_at_once_are_each_judged_by_their_own_answer(pool, threads):
    with mcp_http() as running:
        server = Server("a", McpHttpServer(**running.config(time_limit=2)), allow_private=True)
        pool.listing(server)
        requests = len(running.hosts)
        hanging = threads.submit(pool.call, server, "hang", {})
        eventually(lambda: len(running.hosts) > requests)
        running.outage = 429
        with pytest.raises(ToolError) as refusal:
            pool.call(server, "pid", {})
        assert (refusal.type, type(hanging.exception())) == (Unreachable, OutcomeUnknown)


def test_a_program_and_its_children_end_when_their_input_is_gone(journal):
    """That is all that is left of a navi that was killed."""
    server = journal.config()
    wrapper = ["sh", "-c", 'trap "" TERM; "$@"; true', "sh", server["command"], *server["args"]]
    with subprocess.Popen(
        [sys.executable, tether.__file__, *wrapper],
        stdin=subprocess.PIPE,
        env=os.environ | {"LINGER": "60"},
        start_new_session=True,
    ):
        eventually(lambda: journal.running)
    eventually(lambda: not journal.running, timeout=10)
