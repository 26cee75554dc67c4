"""Runs a reader in a child process, with a limit on its time and its memory.

A parser in C cannot be stopped in a thread, and what it allocates cannot be limited there.

A reader is a generator function of bytes and strings. It yields dicts of JSON values and bytes, the
cheapest first, so that what it has found before it is stopped is kept.
"""

import json
import pkgutil
import resource
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import msgpack

MAX_SECONDS = 20
MAX_MEGABYTES = 500
MOST_AT_ONCE = 2

_OUT_OF_MEMORY = 12
_PACKAGES = Path(__file__).parents[2]
_slots = threading.BoundedSemaphore(MOST_AT_ONCE)


@dataclass(frozen=True)
class Reading:
    found: dict[str, Any]
    """All that the reader yielded. A later value has replaced an earlier one."""
    problem: str = ""
    """Why the reader did not finish, in words that can follow "because"."""


def read(reader: str, data: bytes, *arguments: str) -> Reading:
    """`reader` is written `module:function`, so that only the child imports its libraries."""
    command = [sys.executable, "-m", __name__, reader, str(MAX_SECONDS), str(MAX_MEGABYTES)]
    try:
        with _slots:
            child = subprocess.run(
                command,
                input=json.dumps(arguments).encode() + b"\n" + data,
                capture_output=True,
                cwd=_PACKAGES,
                timeout=MAX_SECONDS,
                start_new_session=True,  # Ctrl-C lets work finish, and must not end the child.
            )
    except subprocess.TimeoutExpired as late:
        return Reading(_merged(late.stdout or b""), f"reading it takes over {MAX_SECONDS} s")
    if child.returncode == -signal.SIGTERM:
        # A service manager is stopping all of navi's processes, which says nothing of the data.
        return read(reader, data, *arguments)
    too_much = f"reading it takes over {MAX_MEGABYTES} MB of memory"
    # A library in C or Rust aborts when it is refused memory.
    problems = {0: "", _OUT_OF_MEMORY: too_much, -signal.SIGABRT: too_much}
    return Reading(_merged(child.stdout), problems.get(child.returncode, "its reader failed on it"))


def _merged(output: bytes) -> dict[str, Any]:
    """A last dict that was cut off is left out."""
    dicts = msgpack.Unpacker(BytesIO(output), unicode_errors="surrogatepass", max_buffer_size=0)
    return {name: value for found in dicts for name, value in found.items()}


def _serve(reader: str, seconds: str, megabytes: str) -> None:
    # The parent keeps the time. This limit ends a child whose parent has been killed.
    resource.setrlimit(resource.RLIMIT_CPU, (int(seconds) + 1,) * 2)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (int(megabytes) * 2**20,) * 2)
    try:
        arguments = json.loads(sys.stdin.buffer.readline())
        for found in pkgutil.resolve_name(reader)(sys.stdin.buffer.read(), *arguments):
            # `default` takes a number that is too long for MessagePack.
            msgpack.pack(found, sys.stdout.buffer, unicode_errors="surrogatepass", default=str)
            sys.stdout.buffer.flush()
    except MemoryError:
        sys.exit(_OUT_OF_MEMORY)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
