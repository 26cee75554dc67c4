"""A web server on loopback that gives set answers and keeps the requests."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "loopback-website-token"


@dataclass
class Website:
    origin: str = ""
    pages: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    """(method, path, headers, body) of each."""

    def serve(self, path, body="", *, status=200, kind="text/plain", **headers):
        """With no status, the connection is dropped unanswered."""
        content = body.encode() if isinstance(body, str) else body
        self.pages[path] = (status, {"Content-Type": kind, **headers}, content)

    def config(self, **changes):
        """The fields of an HttpApi whose base is this site's /api."""
        headers = {"Authorization": f"token {TOKEN}"}
        return {"url": f"{self.origin}/api", "headers": headers, **changes}


@contextmanager
def website(port=0):
    site = Website()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            site.requests.append((self.command, self.path, self.headers, body))
            status, headers, content = site.pages.get(self.path.partition("?")[0], (404, {}, b""))
            if status:
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(content)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        site.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()
