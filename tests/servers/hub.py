"""A Synapse hub's ingest, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    """Answers with `status`. `tries` holds every event sent to it, `events` those that it took."""

    key = "syn_test_key"
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200
        self.tries = []
        self.events = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hub = self.server
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = hub.status
        if self.path != "/api/v1/events":
            status = 404
        elif self.headers["Authorization"] != f"Bearer {hub.key}":
            status = 401
        hub.tries.append(event)
        if status == 200:
            hub.events.append(event)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


@contextmanager
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
