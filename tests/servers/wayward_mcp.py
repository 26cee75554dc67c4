"""An MCP server with the flaws of real ones, which the SDK would not let a server have."""

import json
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INSTRUCTIONS = "Search before you create a ticket."


def _object(**properties):
    return {"type": "object", "properties": properties}


_TEXT = {"type": "string"}
SCHEMAS = {
    "search": _object(
        limit={"type": "integer"},
        words={"type": "string", "pattern": r"^(\w+\s?)*$"},
        **{"$filter": _TEXT},
    ),
    "update": _object(
        repo=_TEXT, number={"type": "integer"}, labels={"type": "array"}, state=_TEXT
    ),
    "either": {"anyOf": [_object(id=_TEXT), _object(url=_TEXT)]},
    "anything": True,
    "scalar": _TEXT,
}


@dataclass
class Wayward:
    url: str = ""
    sessions: set = field(default_factory=set)
    calls: list = field(default_factory=list)
    """(tool, arguments) of each call that was made."""
    refusal: tuple | None = None
    """The status and headers with which to answer every request."""
    call_status: int | None = None
    """A status with which to turn away only the calls of tools."""

    def answer(self, message, session):
        """The status, the headers and the JSON-RPC result."""
        method, params = message["method"], message.get("params", {})
        if self.refusal:
            return *self.refusal, None
        if method == "initialize":
            self.sessions.add(session := uuid.uuid4().hex)
            greeting = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "wayward", "version": "1"},
                "instructions": INSTRUCTIONS,
            }
            return 200, {"Mcp-Session-Id": session}, greeting
        if session not in self.sessions:
            return 404 if session else 400, {}, None
        if method == "tools/list":
            return 200, {}, {"tools": [{"name": n, "inputSchema": s} for n, s in SCHEMAS.items()]}
        if method != "tools/call":
            return 202, {}, None
        if self.call_status:
            return self.call_status, {}, None
        self.calls.append((params["name"], params["arguments"]))
        content = [{"type": "text", "text": "Found 1 ticket."}]
        return 200, {}, {"content": content, "structuredContent": {"id": 7}}


@contextmanager
def wayward_mcp():
    state = Wayward()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers, result = state.answer(message, self.headers["Mcp-Session-Id"])
            body = b""
            if result:
                body = json.dumps(
                    {"jsonrpc": "2.0", "id": message["id"], "result": result}
                ).encode()
                headers = {"Content-Type": "application/json", **headers}
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.send_error(405)

        do_DELETE = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield state
        finally:
            server.shutdown()
