"""Runs a program, and ends it with all that it started once nobody can write to its input.

An MCP server should exit when its input closes, but many go on, and a navi that was killed cannot
end them. So each is started as `python tether.py COMMAND ...`, in a process group of its own. This
script imports little, since one copy of it lives beside every server.
"""

import os
import select
import signal
import sys
import time

GRACE_SECONDS = 1
_TICK_SECONDS = 0.02
_WATCH_MILLISECONDS = 500


def main(command: list[str]) -> None:
    try:
        # Python ignores these two signals, and the program would inherit that.
        ignored = (signal.SIGPIPE, signal.SIGXFSZ)
        program = os.posix_spawnp(command[0], command, os.environ, setsigdef=ignored)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # The end of the output is how navi learns of the program's death.
    os.close(sys.stdout.fileno())

    hang_up = select.poll()
    hang_up.register(sys.stdin, select.POLLHUP)
    while _is_running(program) and not hang_up.poll(_WATCH_MILLISECONDS):
        pass
    for ending in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + GRACE_SECONDS
        while _is_running(program) and time.monotonic() < deadline:
            time.sleep(_TICK_SECONDS)
        os.killpg(os.getpid(), ending)


def _is_running(program: int) -> bool:
    try:
        return os.waitpid(program, os.WNOHANG) == (0, 0)
    except ChildProcessError:
        return False


if __name__ == "__main__":
    main(sys.argv[1:])
