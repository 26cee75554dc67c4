"""A PostgreSQL of its own, on loopback, that can be stopped and frozen."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.stack import eventually, free_port, frozen

# Debian keeps the server's programs off the PATH.
INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
)


class Postgres:
    def __init__(self):
        self.port = free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        self.folder = tempfile.mkdtemp(prefix="navi-postgres-")
        self._account = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._account:
            shutil.chown(self.folder, self._account)
        options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        assert self._run("initdb", *options).wait() == 0
        self._start()
        return self

    def __exit__(self, *exception):
        self._crash()
        shutil.rmtree(self.folder)

    def query(self, sql):
        with psycopg.connect(self.url) as connection:
            return connection.execute(sql).fetchall()

    @contextmanager
    def stopped(self):
        self._crash()
        try:
            yield
        finally:
            self._start()

    @contextmanager
    def frozen(self):
        # The postmaster goes first, so that no new process escapes.
        with psycopg.connect(self.url, autocommit=True) as connection, frozen(self._process.pid):
            children = connection.execute("SELECT pid FROM pg_stat_activity").fetchall()
            with frozen(*(pid for (pid,) in children)):
                yield

    def _run(self, program, *options):
        command = [Path(INITDB).resolve().with_name(program), "-D", self.folder, *options]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, user=self._account, cwd=self.folder, **quiet)

    def _start(self):
        self._process = self._run("postgres", "-p", str(self.port), "-h", "127.0.0.1", "-k", "")
        eventually(self._answers)

    def _answers(self):
        assert self._process.poll() is None, "PostgreSQL did not start"
        try:
            return self.query("SELECT 1")
        except psycopg.OperationalError:
            return False

    def _crash(self):
        """No checkpoint and no goodbye, so that the next start has to recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
