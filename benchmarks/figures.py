"""Each benchmark yields figures: navi's value, a floor or baseline, and the target."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import load
from benchmarks.rig import Rig, running
from tests.servers.postgres import Postgres
from tests.stack import ROOT, eventually, free_port, is_listening, redis_server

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
        yield Figure(
            "Idle event to the agent's call, p50 (ms)", first_call, 120, "limit", at_most=1
        )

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
        small.occupy_the_worker()
        large.occupy_the_worker()
        yield compare("ack", lambda rig: 1 / rig.post(1000).rate, ROUNDS)


def memory() -> Iterator[Figure]:
    with running() as rig:
        rig.reactions_per_second(1000)
        warm = rig.megabytes()
        rig.reactions_per_second(5000)
        yield Figure("Memory, embedded (MB)", rig.megabytes(), 450, "limit", at_most=1)
        yield Figure("Memory 5,000 events later (MB)", rig.megabytes(), warm, "before", at_most=1.1)


BENCHMARKS = {f.__name__: f for f in (acks, reactions, slow_model, cluster, history, memory)}
