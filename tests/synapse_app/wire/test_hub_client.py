import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import pytest

from synapse_app.wire import HubError, SynapseClient, hub_client

KEY = "syn_private"
EVENT = {"subject": "s", "action": "a", "payload": {"é": 1}, "priority": "high", "dedup_key": "k"}


class Hub(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], body))
        self.send_response(self.server.status, KEY)
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.seen, server.status, server.retry_after = [], 202, ""
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def failure(url, key=KEY):
    with pytest.raises(HubError) as error:
        SynapseClient(url, key, "navi", "/in").emit(**EVENT)
    assert KEY not in str(error.value)
    return error.value


def test_an_event_is_posted_with_the_key(hub):
    SynapseClient(f"{hub.url}/hub/", f"{KEY}\n", "home", "/in").emit(**EVENT)
    assert hub.seen == [("/hub/in", f"Bearer {KEY}", {"source": "home", **EVENT})]


@pytest.mark.parametrize(
    ("status", "header", "permanent", "retry_after"),
    [
        (302, "", True, None),
        (401, "", True, None),
        (429, "7", False, 7),
        (429, "999999", False, 86400),
        (503, "Wed, 21 Oct 2015 07:28:00 GMT", False, 0),
        (500, "soon", False, None),
    ],
)
def test_an_answer_says_whether_and_when_to_retry(hub, status, header, permanent, retry_after):
    hub.status, hub.retry_after = status, header
    error = failure(hub.url)
    assert str(status) in str(error)
    assert (error.permanent, error.retry_after) == (permanent, retry_after)


def test_a_closed_or_silent_hub_is_worth_a_retry(monkeypatch):
    monkeypatch.setattr(hub_client, "TIMEOUT", httpx2.Timeout(2, read=0.05))
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        closed = failure(url)
        listener.listen()
        silent = failure(url)
    assert "connect" in str(closed) and not closed.permanent
    assert "in time" in str(silent) and not silent.permanent


def test_bad_settings_are_permanent_and_do_not_show_the_key(hub):
    assert failure(hub.url.removeprefix("http://")).permanent
    assert failure(hub.url, f"{KEY}\nx").permanent
    assert failure(hub.url, f"{KEY}é").permanent
