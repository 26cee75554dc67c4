"""Three real MCP servers for a rig, and the memory that all of its processes take."""

import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from agents.scripted import Answer, call
from benchmarks.rig import Rig

SAMPLE_SECONDS = 0.05


def add(rig: Rig) -> list[Answer]:
    """Returns a harmless call of each server."""
    folder = str(rig.stack.folder)
    servers = {
        "everything": ("echo", {"message": "Friday"}, {}),
        "filesystem": ("list_directory", {"path": folder}, {"args": [folder]}),
        "memory": ("read_graph", {}, {"env": {"MEMORY_FILE_PATH": f"{folder}/memory.jsonl"}}),
    }
    for name, (tool, _, config) in servers.items():
        if not (command := shutil.which(f"mcp-server-{name}")):
            raise SystemExit(f"Install @modelcontextprotocol/server-{name} with npm first.")
        config |= {"command": command, "safe_tools": [tool]}
        fields = {"kind": "mcp_stdio", "name": name, "config": config, "private": True}
        made = rig.client.post("/connections", json=fields).raise_for_status().json()
        tested = rig.client.post(f"/connections/{made['id']}/test").json()
        assert tested["ok"], tested["detail"]
    return [call(f"mcp__{name}__{tool}", **given) for name, (tool, given, _) in servers.items()]


def peak_megabytes(rig: Rig, work: Callable[[], object]) -> float:
    """Of navi and all that it has started. Pages that processes share are counted for each."""
    done = threading.Event()

    def watch() -> float:
        peak = 0.0
        while not done.wait(SAMPLE_SECONDS):
            peak = max(peak, sum(_megabytes(rig.stack.server.pid)))
        return peak

    with ThreadPoolExecutor(1) as threads:
        watcher = threads.submit(watch)
        try:
            work()
        finally:
            done.set()
    return watcher.result()


def _megabytes(pid: int) -> Iterator[float]:
    # A process may end while it is being read.
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        yield int(status.split("VmRSS:")[1].split()[0]) / 1024
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in children.read_text().split():
                yield from _megabytes(int(child))
