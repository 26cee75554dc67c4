"""A stand-in for Slack's Web API and Socket Mode, for one app that was made from navi's manifest.

It keeps the rules that Slack documents for these methods, for Block Kit and for Socket Mode. Blocks
also have to pass slack-sdk's own validators.
"""

import json
import re
import secrets
import socket
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from queue import Empty, SimpleQueue

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from sessions_app.slack.config import MANIFEST

APP, TEAM, CHANNEL = "A0NAVI0001", "T0TEAM0001", "C0OPS00001"
NOT_JOINED = "C0OTHER001"
ACKNOWLEDGE_SECONDS = 3
MOST_SOCKETS = 10
# One message a second to a channel, and "short bursts" of a size that Slack does not name.
BURST = 5


class Refused(Exception):
    pass


def require(condition, error):
    if not condition:
        raise Refused(error)


def buttons_of(message):
    rows = (block["elements"] for block in message["blocks"] if block["type"] == "actions")
    return {button["text"]["text"]: button for row in rows for button in row}


def words_of(message):
    parts = (b["elements"] for b in message["blocks"] if b["type"] == "rich_text")
    return "\n".join(each["text"] for part in parts for p in part for each in p["elements"])


def check_content(request):
    blocks = request.get("blocks", [])
    require(request.get("text") or blocks, "no_text")
    require(len(blocks) <= 50, "invalid_blocks")
    require(len(json.dumps(blocks)) <= 13_000, "msg_blocks_too_long")
    for block in blocks:
        try:
            Block.parse(block).to_dict()
        except SlackObjectFormationError:
            raise Refused("invalid_blocks") from None
        require(block["elements"], "invalid_blocks")
        if block["type"] == "actions":
            ids = [button["action_id"] for button in block["elements"]]
            require(len(ids) == len(set(ids)), "invalid_blocks")
        else:
            texts = (each["text"] for part in block["elements"] for each in part["elements"])
            require(all(texts), "invalid_blocks")


class Slack:
    token, app_token = "xoxb-1-loopback", f"xapp-1-{APP}-1-loopback"

    def __init__(self):
        self.manifest = json.loads(MANIFEST.read_text())
        self.messages, self.whispers, self.sockets = [], [], []
        self.previewed, self.mentioned = [], []
        """The links that Slack would have fetched, and whom it would have called."""
        self.script = deque()
        """The errors with which the next posts are answered."""
        self.opened = 0
        self._tickets, self._acks = set(), {}
        self._stamps, self._turn, self._lock = count(1), count(), threading.Lock()
        self.clock, self._free_at = time.monotonic, 0

    @property
    def config(self):
        return {"channel": CHANNEL, "token": self.token, "app_token": self.app_token}

    # The Web API

    def call(self, method, token, request):
        """Returns the status, the headers and the answer."""
        try:
            require(token, "not_authed")
            require(token in (self.token, self.app_token), "invalid_auth")
            wanted = self.app_token if method == "apps.connections.open" else self.token
            require(token == wanted, "not_allowed_token_type")
            if method.startswith("chat."):
                self._check_chat(request)
            with self._lock:
                if method == "chat.postMessage" and self._is_too_fast():
                    return 429, {"Retry-After": "1"}, {"ok": False, "error": "ratelimited"}
                return 200, {}, {"ok": True, **self._act(method, request)}
        except Refused as refusal:
            return 200, {}, {"ok": False, "error": str(refusal)}

    def _check_chat(self, request):
        require("chat:write" in self.manifest["oauth_config"]["scopes"]["bot"], "missing_scope")
        require(request["channel"] in (CHANNEL, NOT_JOINED), "channel_not_found")
        require(request["channel"] == CHANNEL, "not_in_channel")
        check_content(request)

    def _is_too_fast(self):
        now = self.clock()
        if self._free_at - now > BURST - 1:
            return True
        self._free_at = max(self._free_at, now) + 1
        return False

    def _act(self, method, request):
        text = request.get("text", "")
        self.mentioned += re.findall(r"<[!@]([^>]+)>", text)
        if method != "chat.postEphemeral" and request.get("unfurl_media", True):
            self.previewed += re.findall(r"https?://\S+", text)
        match method:
            case "auth.test":
                return {"team": "Example", "team_id": TEAM, "user": "navi", "user_id": "U0NAVI"}
            case "apps.connections.open":
                self._tickets.add(ticket := secrets.token_hex(8))
                return {"url": f"{self.socket_url}/link/?ticket={ticket}"}
            case "chat.postMessage":
                if self.script:
                    raise Refused(self.script.popleft())
                parents = [each["ts"] for each in self.messages if "thread_ts" not in each]
                require(request.get("thread_ts") in (None, *parents), "thread_not_found")
                self.messages.append(request | {"ts": f"1700000000.{next(self._stamps):06}"})
                return {"channel": CHANNEL, "ts": self.messages[-1]["ts"]}
            case "chat.update":
                found = [each for each in self.messages if each["ts"] == request["ts"]]
                require(found, "message_not_found")
                require(len(text) <= 4000, "msg_too_long")
                found[0].update(text=text, blocks=request.get("blocks", []))
                return {"channel": CHANNEL, "ts": request["ts"]}
            case "chat.postEphemeral":
                self.whispers.append((request["user"], text))
                return {"message_ts": "1700000000.000000"}
        raise Refused("unknown_method")

    # Socket Mode

    def serve_socket(self, connection):
        ticket = connection.request.path.rpartition("=")[2]
        if ticket not in self._tickets or not self.manifest["settings"]["socket_mode_enabled"]:
            return
        self._tickets.remove(ticket)
        if len(self.sockets) >= MOST_SOCKETS:
            connection.send(json.dumps({"type": "disconnect", "reason": "too_many_websockets"}))
            return
        hello = {"type": "hello", "connection_info": {"app_id": APP}}
        connection.send(json.dumps(hello | {"num_connections": len(self.sockets) + 1}))
        self.sockets.append(connection)
        self.opened += 1
        with suppress(ConnectionClosed):
            for frame in connection:
                ack = json.loads(frame)
                self._acks[ack["envelope_id"]].put(ack)
        self.sockets.remove(connection)

    def ask_to_reconnect(self):
        for each in self.sockets:
            each.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))

    def drop_sockets(self):
        for each in [*self.sockets]:
            each.socket.shutdown(socket.SHUT_RDWR)

    def press(self, button, *, user, message=None):
        """Returns the acknowledgement. With None, Slack shows the person a warning."""
        assert self.manifest["settings"]["interactivity"]["is_enabled"]
        payload = {
            "type": "block_actions",
            "api_app_id": APP,
            "team": {"id": TEAM},
            "user": {"id": user, "team_id": TEAM},
            "channel": {"id": CHANNEL},
            "message": message or self.messages[-1],
            "actions": [button | {"block_id": "row", "action_ts": f"{time.time():.6f}"}],
        }
        return self._deliver("interactive", payload)

    def command(self, typed, *, user):
        """Returns what the app answers."""
        name, _, text = typed.partition(" ")
        assert name in [each["command"] for each in self.manifest["features"]["slash_commands"]]
        assert "commands" in self.manifest["oauth_config"]["scopes"]["bot"]
        payload = {"command": name, "text": text, "user_id": user, "team_id": TEAM}
        ack = self._deliver("slash_commands", payload | {"channel_id": CHANNEL})
        return ack and ack["payload"]["text"]

    def _deliver(self, kind, payload):
        """To any one of the app's sockets, and never a second time."""
        envelope = {"envelope_id": secrets.token_hex(8), "type": kind, "payload": payload}
        ack = self._acks[envelope["envelope_id"]] = SimpleQueue()
        with suppress(Empty, ConnectionClosed, ZeroDivisionError):
            chosen = self.sockets[next(self._turn) % len(self.sockets)]
            chosen.send(json.dumps(envelope | {"accepts_response_payload": True}))
            return ack.get(timeout=ACKNOWLEDGE_SECONDS)
        return None


@contextmanager
def slack_server():
    slack = Slack()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            status, headers, answer = slack.call(self.path.lstrip("/"), token, request)
            body = json.dumps(answer).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as api,
        serve(slack.serve_socket, "127.0.0.1", 0, close_timeout=0.1) as sockets,
    ):
        slack.url = f"http://127.0.0.1:{api.server_port}"
        slack.socket_url = f"ws://127.0.0.1:{sockets.socket.getsockname()[1]}"
        threading.Thread(target=api.serve_forever, args=(0.01,), daemon=True).start()
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        try:
            yield slack
        finally:
            api.shutdown()
