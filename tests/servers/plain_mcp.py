"""A stdio MCP server with no SDK, so it starts at once. It works on one request at a time.

It notes its start and each call in a journal. With LINGER set, it outlives its input.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path


class Journal:
    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()

    def config(self, **changes):
        """The fields of an McpStdioServer that writes to this journal."""
        return {"command": sys.executable, "args": ["-IS", __file__, str(self.path)], **changes}

    def write(self, entry):
        with self.path.open("a") as journal:
            journal.write(json.dumps(entry | {"pid": os.getpid()}) + "\n")

    def read(self, field):
        entries = map(json.loads, self.path.read_text().split("\n")[:-1])
        return [entry[field] for entry in entries if field in entry]

    @property
    def started(self):
        return self.read("started")

    @property
    def running(self):
        return [pid for pid in self.started if self._is_running(pid)]

    def _is_running(self, pid):
        """A process that has ended has no command line, and one that took its id has another."""
        with suppress(OSError):
            return bytes(self.path) in Path(f"/proc/{pid}/cmdline").read_bytes()


def _send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def _serve(journal):
    journal.write({"started": os.getpid()})
    tools = ["note", "grow"]
    for message in map(json.loads, sys.stdin):
        params = message.get("params", {})
        match message["method"]:
            case "initialize":
                result = {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {"listChanged": True}},
                    "serverInfo": {"name": "plain", "version": "1"},
                }
            case "tools/list":
                result = {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in tools]}
            case "tools/call":
                arguments = params["arguments"]
                journal.write({"note": arguments.get("text")})
                time.sleep(arguments.get("seconds", 0))
                if params["name"] == "grow":
                    tools.append("grown")
                    _send(method="notifications/tools/list_changed")
                result = {"content": [{"type": "text", "text": str(os.getpid())}]}
            case _:
                if "id" in message:
                    _send(id=message["id"], error={"code": -32601, "message": "No such method"})
                continue
        _send(id=message["id"], result=result)
    time.sleep(float(os.environ.get("LINGER", 0)))


if __name__ == "__main__":
    _serve(Journal(sys.argv[1]))
