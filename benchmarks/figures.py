"""Each benchmark yields figures: navi's value, a floor or baseline, and the target."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from websockets.sync.client import connect

from benchmarks import files, load, mcp_servers
from benchmarks.rig import Rig, running
from tests import documents
from tests.servers.postgres import Postgres
from tests.stack import ROOT, Stack, eventually, free_port, is_listening, redis_server
from tests.upgrade.release import COMMITS, extract

ROUNDS = 5


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    floor: float
    floor_name: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.value / self.floor

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.ratio <= (self.at_most or self.ratio)


def in_turns(
    one: Callable[[], float], other: Callable[[], float], rounds: int = ROUNDS
) -> tuple[float, float]:
    """Two medians, measured alternately so that a noisy machine weighs on both alike."""
    pairs = [(one(), other()) for _ in range(rounds)]
    return median(a for a, _ in pairs), median(b for _, b in pairs)


@contextmanager
def floor_server() -> Iterator[int]:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.floor_server", folder, str(port)]
        with subprocess.Popen(command, cwd=ROOT) as process:
            try:
                eventually(lambda: is_listening(port))
                yield port
            finally:
                process.kill()


def ack_rate(rig: Rig, port: int) -> float:
    return load.post(port, rig.events(1000), connections=16).rate


def idle_ack_ms(rig: Rig, port: int) -> float:
    return 1000 * median(load.post(port, rig.events(15), connections=1, pause=0.15).latencies)


def acks() -> Iterator[Figure]:
    with running() as rig, floor_server() as floor:
        navi, bare = rig.stack.port, "bare daphne, one insert"
        # First with a worker that reacts to each event, as it does on a quiet day.
        idle = in_turns(lambda: idle_ack_ms(rig, navi), lambda: idle_ack_ms(rig, floor))
        yield Figure("Idle ack, p50 (ms)", *idle, bare, at_most=2)
        rig.occupy_the_worker()
        rates = in_turns(lambda: ack_rate(rig, navi), lambda: ack_rate(rig, floor))
        yield Figure("Acks/s, 16 connections, workers idle", *rates, bare, at_least=0.6)


def reactions() -> Iterator[Figure]:
    with running() as rig:
        first_call = 1000 * rig.median_to_agent()
        yield Figure("Idle event to the agent's call, p50 (ms)", first_call, 35, "limit", at_most=1)

        command = [sys.executable, "-m", "benchmarks.floor_calls", rig.model.url]
        dispatched, floor = in_turns(
            lambda: rig.reactions_per_second(400),
            lambda: float(subprocess.check_output(command, cwd=ROOT)),
            rounds=3,
        )
        yield Figure(
            "Reactions/s, instant model", dispatched, floor, "two litellm calls", at_least=0.45
        )

        rule = {"event_type": "todo.*", "action": "route", "profile_id": "assistant", "task": "Go."}
        rig.client.post("/synapse-rules", json=rule).raise_for_status()
        routed = median(rig.reactions_per_second(400) for _ in range(3))
        yield Figure("Reactions/s, routed by a rule", routed, dispatched, "dispatched")


def tools() -> Iterator[Figure]:
    with running({"role": "admin"}) as bare, running({"role": "admin"}) as rig:
        calls = mcp_servers.add(rig)
        pair = in_turns(
            lambda: 1000 * rig.median_to_agent(8), lambda: 1000 * bare.median_to_agent(8)
        )
        yield Figure("3 MCP servers: event to the agent's call (ms)", *pair, "none", at_most=1.5)

        rig.pace.tool_calls = [calls[n % len(calls)] for n in range(20)]
        peak = mcp_servers.peak_megabytes(rig, lambda: rig.reactions_per_second(20))
        results = rig.pace.tool_results
        assert len(results) == 20 and not any(r.startswith("Error") for r in results), results
        yield Figure("20 events call one: all processes (MB)", peak, 1000, "limit", at_most=1)


def release() -> Iterator[Figure]:
    """Today's code against the last release, which is taken from git."""
    version, commit = [*COMMITS.items()][-1]
    with (
        tempfile.TemporaryDirectory() as folder,
        running(root=extract(commit, Path(folder))) as released,
        running() as rig,
    ):
        rates = in_turns(
            lambda: rig.reactions_per_second(300),
            lambda: released.reactions_per_second(300),
            rounds=3,
        )
        yield Figure("Reactions/s, instant model", *rates, f"release {version}", at_least=1.3)


def slow_model() -> Iterator[Figure]:
    with running(NAVI_CONCURRENCY="48") as rig:
        rig.pace.delay = 2
        rate = rig.reactions_per_second(480)
        yield Figure("Reactions/s, 2 s a call, 48 at once", rate, 12, "ideal", at_least=0.8)


def cluster() -> Iterator[Figure]:
    with (
        Postgres() as postgres,
        redis_server() as redis,
        running(NAVI_CONCURRENCY="8", DATABASE_URL=postgres.url, REDIS_URL=redis) as rig,
    ):
        first_call = 1000 * rig.median_to_agent()
        yield Figure("Cluster: event to the agent's call (ms)", first_call, 120, "limit", at_most=1)
        rig.pace.delay = 2
        one = rig.reactions_per_second(48)
        rig.stack.start_worker()
        time.sleep(20)  # it loads litellm
        rig.reactions_per_second(16)
        two = rig.reactions_per_second(96)
        yield Figure("Cluster: reactions/s, two workers of 8", two, one, "one worker", at_least=1.8)

        # tiktoken's native library is loaded by litellm alone.
        loaded = ["tiktoken" in Path(f"/proc/{p.pid}/maps").read_text() for p in rig.stack.workers]
        assert (
            all(loaded) and "tiktoken" not in Path(f"/proc/{rig.stack.server.pid}/maps").read_text()
        )
        yield Figure(
            "Cluster: web process, no litellm (MB)", rig.megabytes(), 450, "limit", at_most=1
        )


def history() -> Iterator[Figure]:
    tenth = {"target_count": 1, "sessions": 1000, "deliveries": 10_000}
    whole = {"target_count": 1000, "sessions": 10_000, "deliveries": 100_000}
    with running(tenth) as small, running(whole) as large:

        def compare(name: str, seconds: Callable[[Rig], float], rounds: int) -> Figure:
            pair = in_turns(lambda: 1000 * seconds(large), lambda: 1000 * seconds(small), rounds)
            return Figure(f"10× history: {name} (ms)", *pair, "a tenth of it", at_most=1.3)

        for rig in (small, large):
            rig.wait_for_the_index()
        chats = {id(small): iter(range(999, 0, -1)), id(large): iter(range(9999, 0, -1))}
        yield compare("continue a session", lambda r: r.seconds_to_agent(next(chats[id(r)])), 25)
        for path in (
            "/app/activity",
            "/app/activity/chart",
            "/app/activity/5000",
            "/app/sessions?special=true",
            "/synapse-deliveries",
            "/sessions",
        ):
            yield compare(path, lambda rig, path=path: rig.seconds_to_get(path), 31)
        for words in ("friday", "customer4242", "friday customer4242", "rida", "omer4242"):
            path = f"/synapse-deliveries?q={words}"
            assert all(rig.client.get(path).json()["results"] for rig in (small, large))
            figure = compare(f"search “{words}”", lambda r, path=path: r.seconds_to_get(path), 31)
            yield replace(figure, at_most=2)
        small.occupy_the_worker()
        large.occupy_the_worker()
        yield compare("ack", lambda rig: 1 / rig.post(1000).rate, ROUNDS)


def memory() -> Iterator[Figure]:
    with running() as rig:
        yield Figure("Memory, idle after 50 events (MB)", rig.megabytes(), 400, "limit", at_most=1)
        rig.reactions_per_second(1000)
        warm = rig.megabytes()
        rig.reactions_per_second(5000)
        yield Figure("Memory, embedded (MB)", rig.megabytes(), 400, "limit", at_most=1)
        yield Figure("Memory 5,000 events later (MB)", rig.megabytes(), warm, "before", at_most=1.1)


def line() -> Iterator[Figure]:
    """What a run's end costs while others wait for the same conversation."""
    with Stack() as stack:
        stack.manage("add_user", "bench")
        code = "from benchmarks.line import measure; measure()"
        short, long = json.loads(stack.manage("shell", "--no-imports", "-c", code).stdout)
        yield Figure(
            "A run's end, 2,000 waiting (statements)", long, short, "200 waiting", at_most=1.1
        )


def scaling() -> Iterator[Figure]:
    with Stack() as stack:
        code = "from benchmarks.scaling import measure; measure()"
        figures = json.loads(stack.manage("shell", "--no-imports", "-c", code).stdout)
    for name, pair in figures.items():
        yield Figure(f"10× input: {name} (µs)", *pair, "a tenth of it", at_most=12)


def timers() -> Iterator[Figure]:
    with running() as bare, running({"timers": 10_000}) as loaded:

        def compare(name: str, rate: Callable[[Rig], float]) -> Figure:
            pair = in_turns(lambda: 1000 / rate(loaded), lambda: 1000 / rate(bare), rounds=7)
            return Figure(f"10,000 idle timers: {name} (ms)", *pair, "none", at_most=1.05)

        yield compare("a reaction", lambda rig: rig.reactions_per_second(100))
        worst = 1000 * max(loaded.seconds_late() for _ in range(10))
        yield Figure("A timer's lateness, worst of 10 (ms)", worst, 1000, "limit", at_most=1)
        bare.occupy_the_worker()
        loaded.occupy_the_worker()
        yield compare("an ack", lambda rig: rig.post(500).rate)


def disk() -> Iterator[Figure]:
    with running() as rig:
        before = rig.megabytes_on_disk()
        load.post(rig.stack.port, rig.events(200, size=25_000), connections=4)
        rig.settle()
        rig.wait_for_the_index()
        kilobytes = (rig.megabytes_on_disk() - before) * 1024 / 200
        yield Figure("Disk for a 25 KB event (KB)", kilobytes, 60, "limit", at_most=1)


def load_limits() -> Iterator[Figure]:
    with running({"target_count": 200}) as rig:
        load.post(rig.stack.port, rig.events(32, size=5_000_000), connections=32)
        rig.settle()
        yield Figure(
            "32 events of 5 MB: peak memory (MB)", rig.megabytes("VmHWM"), 700, "limit", at_most=1
        )
        time.sleep(25)
        yield Figure("32 events of 5 MB: afterwards (MB)", rig.megabytes(), 400, "limit", at_most=1)

        with load.refused_senders(rig.stack.url, count=8, size=5_000_000):
            worst = 1000 * max(rig.post(40, connections=1, pause=0.1).latencies)
        yield Figure("Worst ack beside 8 wrong 5 MB senders (ms)", worst, 1000, "limit", at_most=1)


def large_mails() -> Iterator[Figure]:
    with running({"role": "admin"}) as rig:
        peak = files.peak_with_large_mails(rig)
        yield Figure("Peak of thirty mails of 30 MB (MB)", peak, 1000, "limit", at_most=1)


def hostile_files() -> Iterator[Figure]:
    hostile = {"a ZIP bomb": files.zip_bomb(), "an endless PDF": documents.endless_pdf()}
    with running() as rig:
        for name, content in hostile.items():
            seconds, ack = files.read_beside_acks(rig, content)
            yield Figure(f"A run that reads {name} (s)", seconds, 20, "limit", at_most=1.1)
            yield Figure("Worst ack meanwhile (ms)", 1000 * ack, 1000, "limit", at_most=1)


def sockets() -> Iterator[Figure]:
    with running() as rig, ExitStack() as cleanup:
        url = f"ws://127.0.0.1:{rig.stack.port}/ws/user"
        for _ in range(200):
            cleanup.enter_context(
                connect(
                    url,
                    additional_headers={"Authorization": rig.client.headers["Authorization"]},
                    proxy=None,
                )
            )
        rig.wait_for_the_index()
        before = rig.cpu_seconds()
        time.sleep(20)
        percent = 100 * (rig.cpu_seconds() - before) / 20
        yield Figure("200 idle sockets (% of a core)", percent, 5, "limit", at_most=1)


BENCHMARKS = {
    f.__name__: f
    for f in (
        acks,
        reactions,
        tools,
        release,
        slow_model,
        cluster,
        history,
        memory,
        line,
        scaling,
        timers,
        disk,
        load_limits,
        large_mails,
        hostile_files,
        sockets,
    )
}
