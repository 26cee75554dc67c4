"""The real `serve`, as a child process."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError

USUAL_PORT = 8000


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    @cached_property
    def url(self) -> str:
        """Waits for the server to announce it."""
        for line in self._process.stdout or ():
            if address := re.search(r"http://127\.0\.0\.1:\d+", line):
                return address[0]
        raise self._death()

    def wait_until(self, condition: Callable[[], object], *, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if self._process.poll() is not None:
                raise self._death()
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True

    def _death(self) -> CommandError:
        last_words = _log().read_text().splitlines()[-10:]
        return CommandError("\n".join(["The demo's server has stopped.", *last_words]))


@contextmanager
def serving(*, port: int | None, variables: dict[str, str]) -> Iterator[Server]:
    """With no port, the usual one if it is free, and else any."""
    port = _choose_port(port)
    # Not through the `navi` script, which need not be on PATH; -P keeps the caller's folder out.
    launch = ["-P", "-c", "from navi_project.cli import main; main()"]
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        _log().open("w") as log,
        subprocess.Popen(
            [sys.executable, *launch, "serve", "--port", str(port)],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            yield Server(process)
        finally:
            # Its data is thrown away, so there is nothing for a gentle stop to save.
            process.kill()


def _log() -> Path:
    return settings.NAVI_DATA_DIR / "server.log"


def _choose_port(asked: int | None) -> int:
    port = USUAL_PORT if asked is None else asked
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        if asked is None:
            return 0
        raise CommandError(f"Port {port} cannot be used: {error}") from error
    return port
