"""A running navi with a scripted model, and the ways to measure it from outside."""

import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from queue import SimpleQueue
from statistics import median
from typing import Any

from agents.scripted import Answer, Prompt, ScriptedModel, route
from benchmarks import load
from tests.stack import ROOT, Stack, eventually, model_variables


class Pace:
    """The model's script: it answers after `delay`, and notes when the agent's calls come."""

    def __init__(self) -> None:
        self.delay = 0.0
        self.tool_calls: list[Answer] = []
        """Each of the next runs makes one of these, and its result goes into `tool_results`."""
        self.tool_results: list[str] = []
        self.agent_calls: SimpleQueue[float] = SimpleQueue()

    def __call__(self, prompt: Prompt) -> Answer:
        if prompt.messages[-1]["role"] == "tool":
            self.tool_results.append(prompt.last)
        elif self.tool_calls and not prompt.is_dispatch:
            return self.tool_calls.pop()
        if not prompt.is_dispatch:
            self.agent_calls.put(time.perf_counter())
            return Answer("The certificate is due on Friday.", delay=self.delay)
        chat = re.search(r'"chat": ?(\d+)', prompt.last)
        return Answer(route(session_key=chat and f"chat:{chat[1]}").text, delay=self.delay)


@dataclass
class Rig:
    stack: Stack
    model: ScriptedModel
    pace: Pace
    account: dict[str, Any]

    def __post_init__(self) -> None:
        self.client = self.stack.client(self.account["token"])
        self.client.cookies["sessionid"] = self.account["cookie"]
        self._targets = cycle(self.account["targets"])

    def events(self, count: int, *, size: int = 0) -> list[bytes]:
        return [load.event(*next(self._targets), size=size) for _ in range(count)]

    def post(self, count: int, *, connections: int = 16, pause: float = 0) -> load.Timing:
        return load.post(self.stack.port, self.events(count), connections=connections, pause=pause)

    def reactions_per_second(self, count: int) -> float:
        """From the first request to the last finished reaction."""
        self.pace.agent_calls = SimpleQueue()
        started = time.perf_counter()
        self.post(count, connections=4)
        for _ in range(count):
            self.pace.agent_calls.get(timeout=300)
        self.settle()
        self.model.requests.clear()
        return count / (time.perf_counter() - started)

    def seconds_to_agent(self, chat: int | None = None) -> float:
        """From one event's request to the agent's first model call."""
        self.pace.agent_calls = SimpleQueue()
        request = load.event(*next(self._targets), chat=chat)
        started = time.perf_counter()
        load.post(self.stack.port, [request], connections=1)
        seconds = self.pace.agent_calls.get(timeout=60) - started
        time.sleep(0.15)
        return seconds

    def seconds_to_get(self, path: str) -> float:
        started = time.perf_counter()
        self.client.get(path).raise_for_status()
        return time.perf_counter() - started

    def median_to_agent(self, count: int = 40) -> float:
        return median(self.seconds_to_agent() for _ in range(count))

    def occupy_the_worker(self) -> None:
        """Every slot waits for a model that does not answer, so the worker is idle."""
        self.pace.delay = 3600
        self.post(100)
        time.sleep(2)

    def settle(self) -> None:
        def has(status: str) -> bool:
            query = {"status": status, "limit": 1}
            return bool(self.client.get("/synapse-deliveries", params=query).json()["results"])

        eventually(lambda: not (has("accepted") or has("running")), timeout=300, interval=0.05)
        assert not any(map(has, ("waiting", "held", "failed", "skipped", "discarded")))

    def seconds_late(self) -> float:
        """From a schedule's time to its delivery."""
        at = datetime.now(UTC) + timedelta(seconds=1.3)
        self.client.post(
            "/synapse-schedules", json={"at": at.isoformat(), "task": "Go.", "action": "notify"}
        ).raise_for_status()
        time.sleep(3)
        [fired] = self.client.get("/synapse-deliveries", params={"limit": 1}).json()["results"]
        assert fired["event_type"] == "schedule.due"
        return (datetime.fromisoformat(fired["created_at"]) - at).total_seconds()

    def wait_for_the_index(self) -> None:
        code = "from synapse_app.history import index\nwhile not index.catch_up(): pass"
        self.stack.manage("shell", "--no-imports", "-c", code)

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.stack.server.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def megabytes_on_disk(self) -> float:
        with closing(
            sqlite3.connect(f"{self.stack.env['NAVI_DATA_DIR']}/navi.sqlite3")
        ) as database:
            [(size,)] = database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            )
        return size / 1024**2

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.stack.server.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(
    history: dict[str, Any] | None = None, *, root: Path = ROOT, **variables: str
) -> Iterator[Rig]:
    pace = Pace()
    with (
        ScriptedModel(script=pace) as model,
        Stack(**model_variables(model), NAVI_MODEL_TIMEOUT="3600", **variables) as stack,
    ):
        stack.root = root
        stack.start()
        code = f"from benchmarks.seed import seed; seed(**{history or {}})"
        account = json.loads(stack.manage("shell", "--no-imports", "-c", code).stdout)
        rig = Rig(stack, model, pace, account)
        rig.reactions_per_second(50)
        yield rig
