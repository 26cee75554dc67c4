"""Starts navi's processes in a fraction of the usual time, since the tests start hundreds.

Each is forked from a server that has imported the large libraries already. It is a real process,
and imports navi anew. But it shares that server's hash seed, ignores variables that Python or
those libraries read as they load, and runs no `atexit` handler. So a test of how a process starts
or exits uses a plain `Stack`.
"""

import multiprocessing
import os
import runpy
import sys
import threading
from pathlib import Path

from tests.stack import Stack, eventually

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.preload"])
# An exit code can be read only once, and starting a process reads those of all the others.
_reading = threading.Lock()


class Fork:
    """As much of `subprocess.Popen` as a stack needs. The streams must be files with names."""

    def __init__(self, command, *, env, stdin, stdout, stderr):
        paths = [stream.name for stream in (stdin, stdout, stderr)]
        self._process = _context.Process(target=_run_script, args=(command[1:], env, paths))
        with _reading:
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _reading:
            return self._process.exitcode

    def wait(self, timeout=180):
        eventually(lambda: self.poll() is not None, timeout, interval=0.02)
        return self.poll()

    def kill(self):
        with _reading:
            self._process.kill()


class ForkedStack(Stack):
    launch = Fork


def _run_script(argv, env, paths):
    for number, (path, mode) in enumerate(zip(paths, "raa", strict=True)):
        with Path(path).open(mode) as stream:
            os.dup2(stream.fileno(), number)
    sys.stdin = os.fdopen(0)  # multiprocessing has closed the usual one
    os.environ.clear()
    os.environ.update(env)
    sys.argv = argv
    sys.path.insert(0, str(Path(argv[0]).parent))
    runpy.run_path(argv[0], run_name="__main__")
