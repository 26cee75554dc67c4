"""Runs navi as real processes on loopback. It needs no Django, so any script can use it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp

import httpx2
from standardwebhooks import Webhook

ROOT = Path(__file__).resolve().parent.parent
OWN_VARIABLES = ("NAVI_", "SYNAPSE_", "DATABASE_URL", "REDIS_URL", "SECRET_KEY", "DJANGO_")
# With `verify`, each client would first load the system's certificates.
PLAIN_HTTP = {"trust_env": False, "verify": False}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, timeout=60, interval=None):
    """Wait for `check` to return something true, and return that.

    With no `interval`, it asks less and less often, to leave the CPU to what it waits for.
    """
    began = time.monotonic()
    while not (outcome := check()):
        waited = time.monotonic() - began
        assert waited < timeout, f"still not so after {timeout} s"
        time.sleep(interval or min(0.05 + waited / 10, 0.4))
    return outcome


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def frozen(*pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


class Redis:
    """A Redis of its own, which keeps nothing across a restart."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port))
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def stopped(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def frozen(self):
        return frozen(self.process.pid)


@contextmanager
def redis_server():
    """Yields the URL of a Redis of its own."""
    with Redis() as server:
        yield server.url


def signed(secret, body):
    """Standard Webhooks headers, made by the reference library and not by navi's code."""
    message_id, now = f"msg_{uuid.uuid4().hex}", datetime.now(UTC)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }


def model_variables(model):
    return {
        "NAVI_MODEL": model.name,
        "NAVI_MODEL_API_BASE": model.url,
        "NAVI_MODEL_API_KEY": model.model.api_key,
    }


class Stack:
    """`serve`, and with REDIS_URL among the variables, workers."""

    launch = subprocess.Popen
    root = ROOT
    """The code that it runs."""

    def __init__(self, **variables):
        self.folder = Path(mkdtemp(prefix="navi-stack-"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(OWN_VARIABLES)}
        defaults = {"NAVI_ENV_FILE": os.devnull, "NAVI_DATA_DIR": str(self.folder / "data")}
        self.env = inherited | defaults | variables
        self.server = None
        self.workers = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def is_cluster(self):
        return bool(self.env.get("REDIS_URL"))

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self, workers=1):
        self.start_server()
        for _ in range(workers if self.is_cluster else 0):
            self.start_worker()
        return self

    def start_server(self, wait=True, **variables):
        self.server = self._spawn("serve", "--port", str(self.port), **variables)
        if wait:
            self.wait_for(self.server)
        return self.server

    def wait_for(self, process):
        """Until the server is healthy, or a worker has logged that it takes work."""
        eventually(lambda: self._is_ready(process), timeout=180, interval=0.2)

    def logged(self, event):
        """The structured log's entries of this name, from all processes."""
        whole_lines = self.log.split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if f'"event": "{event}"' in line]

    def add_user(self, name, role="user"):
        """Returns a client that is signed in as the new account."""
        self.manage("add_user", name, "--role", role)
        return self.client(self.manage("api_token", name).stdout.strip())

    def start_worker(self, **variables):
        self.workers.append(self._spawn("worker", **variables))
        return self.workers[-1]

    def kill(self):
        for process in filter(None, [self.server, *self.workers]):
            process.kill()
            process.wait()
        self.server, self.workers = None, []

    def manage(self, *arguments, stdin="", check=True, **variables):
        command = self._command(*arguments)
        with ExitStack() as cleanup:
            given, out, err = (cleanup.enter_context(NamedTemporaryFile("w+")) for _ in range(3))
            Path(given.name).write_text(stdin)
            env = self.env | variables
            process = self.launch(command, env=env, stdin=given, stdout=out, stderr=err)
            cleanup.callback(process.kill)
            code = process.wait()
            texts = [Path(file.name).read_text() for file in (out, err)]
        done = subprocess.CompletedProcess(command, code, *texts)
        assert not (check and done.returncode), done.stderr
        return done

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx2.Client(base_url=self.url, headers=headers, timeout=30, **PLAIN_HTTP)

    def _command(self, *arguments):
        return [sys.executable, str(self.root / "manage.py"), *arguments]

    def _spawn(self, *arguments, **variables):
        command, env = self._command(*arguments), self.env | variables
        with Path(os.devnull).open() as nothing, (self.folder / "log").open("a") as log:
            return self.launch(command, env=env, stdin=nothing, stdout=log, stderr=log)

    def _is_ready(self, process):
        assert process.poll() is None, self.log
        if process is not self.server:
            return any(f":{process.pid}:" in e["worker"] for e in self.logged("worker.ready"))
        try:
            url = f"{self.url}/healthz"
            return is_listening(self.port) and httpx2.get(url, **PLAIN_HTTP).is_success
        except httpx2.TransportError:
            return False
