import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import takewhile
from types import SimpleNamespace

import httpx2
import pytest
from django.core.management import CommandError, call_command

from agents.scripted import skip
from navi_project.demo import samples, stage
from navi_project.demo.server import USUAL_PORT, Server
from tests import acts
from tests.servers.hub import hub as hub_server
from tests.stack import OWN_VARIABLES, ROOT, is_listening, model_variables


@pytest.fixture
def scratch(tmp_path):
    """The demo's temporary folder."""
    (tmp_path / "tmp").mkdir()
    return tmp_path / "tmp"


@pytest.fixture
def demo(scratch):
    @contextmanager
    def demo(*arguments, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(OWN_VARIABLES)}
        own = {"NAVI_ENV_FILE": os.devnull, "TMPDIR": str(scratch), "COLUMNS": "300"}
        with subprocess.Popen(
            [sys.executable, ROOT / "manage.py", "demo", *arguments],
            env=inherited | own | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    return demo


@pytest.fixture
def usual_port_taken():
    with socket.socket() as squatter:
        with suppress(OSError):  # it is taken already
            squatter.bind(("127.0.0.1", USUAL_PORT))
            squatter.listen()
        yield


def test_the_tour_shows_every_scene_and_touches_nothing_of_the_users(
    demo, scratch, tmp_path, usual_port_taken
):
    with hub_server() as hub:
        env_file = tmp_path / ".env"
        env_file.write_text(
            f"NAVI_DATA_DIR={tmp_path / 'real'}\nDATABASE_URL=unusable\n"
            f"SYNAPSE_SOURCE_URL={hub.url}\nSYNAPSE_SOURCE_API_KEY={hub.key}\n"
        )
        with demo("--exit", NAVI_ENV_FILE=str(env_file), REDIS_URL="unusable") as process:
            output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output
    for line in (
        r"Model: a scripted stand-in",
        r"backup.completed +skipped",
        r"alert.firing +finished +Began (\S+) .*notify: “Delivered: app.*\n.*Continued \1",
        r"alert.firing +duplicate .*: 1\.",
        r"heartbeat +skipped +By the rule",
        r"pull_request.opened +finished +By the rule",
        r"chat.message ×6 +finished +Runs: \d\. Sessions: 1\.",
        r"mail.received +held +Its conversation started too many runs",
        r"mail.received +waiting .*needs approval",
        r"backtest +finished .*Breaks 1 of 1 pinned case",
        r"paged +demo-primary .*\n.*escalated .*demo-secondary.*\n.*Acknowledged by demo-secondary",
    ):
        assert re.search(line, output), output
    assert hub.events == []
    assert not (tmp_path / "real").exists()
    assert list(scratch.glob("navi-demo-*")) == []


def test_it_uses_the_users_model_and_serves_until_it_is_told_to_stop(demo, scratch, model):
    model.script = lambda prompt: skip("The user's own model spoke.")
    with demo("--port", "0", **model_variables(model)) as process:
        output = "".join(takewhile(lambda line: "Ctrl-C" not in line, process.stdout))
        assert f"Model: {model.name}, from NAVI_MODEL" in output
        assert "The user's own model spoke." in output
        url, port = re.search(r"Sign in at (http://127.0.0.1:(\d+))", output).groups()
        with httpx2.Client(base_url=url, trust_env=False, follow_redirects=True, timeout=60) as web:
            web.get("/app/login")
            login = {
                "username": "demo",
                "password": re.search(r"Password: (\S+)", output)[1],
                "csrfmiddlewaretoken": web.cookies["csrftoken"],
            }
            assert "backup.completed" in web.post("/app/login?next=/app/activity", data=login).text
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 0
    assert not is_listening(int(port))
    assert list(scratch.glob("navi-demo-*")) == []


def test_a_port_that_was_asked_for_and_is_taken_is_named(demo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with demo("--exit", "--port", port) as process:
            output = process.communicate(timeout=600)[0]
    assert process.returncode == 1
    assert port in output
    assert "Traceback" not in output


def test_it_refuses_to_run_on_settings_that_could_be_the_real_ones():
    with pytest.raises(CommandError, match="throw-away data"):
        call_command("demo", "--exit")


def test_an_event_that_does_not_settle_fails_the_demo_by_name(target, monkeypatch):
    monkeypatch.setattr(stage, "WAIT_SECONDS", 0)
    idle = SimpleNamespace(stdout=["http://127.0.0.1:0"], poll=lambda: None)
    workerless = stage.Stage(Server(idle))
    workerless.post = lambda sample: acts.send(target, event_id=sample.event_id)
    with pytest.raises(CommandError, match=r"Not settled.*\n.*backup-0412 is accepted"):
        workerless.send(samples.BACKUP)
