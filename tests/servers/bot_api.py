"""A stand-in for Telegram's Bot API that keeps its documented limits and records each call."""

import json
import re
import threading
from collections import deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

TOKEN = "123456:loopback-bot_token"
USERNAME = "navi_test_bot"

ACCEPT = "accept"
HANG_UP = "act, then close the connection"
STALL = "act, then never answer"


def refusal(code, description, **parameters):
    return {"ok": False, "error_code": code, "description": description, "parameters": parameters}


def buttons_of(message):
    return [
        button
        for row in message.get("reply_markup", {}).get("inline_keyboard", [])
        for button in row
    ]


class BotApiServer(ThreadingHTTPServer):
    """Queue `ACCEPT`, `HANG_UP`, `STALL` or a `refusal` in `script` to decide the next calls."""

    token = TOKEN

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = deque()
        self.calls = []
        self.messages = []
        self.previewed = []
        """The links that Telegram would have fetched."""
        self.updates = []
        """For getUpdates. Each stays until an offset has confirmed it."""
        self.files = {}
        """Their bytes, by `file_id`."""
        self.longest_poll = 0.2
        self.privacy_mode = False
        self.admin_of = set()
        self.webhook = None
        self.trouble = {}
        self.stopping = threading.Event()

    def act(self, method, request):
        result = True
        match method:
            case "getMe":
                result = {"id": 123456, "is_bot": True, "first_name": "navi", "username": USERNAME}
                result["can_read_all_group_messages"] = not self.privacy_mode
            case "getChatMember":
                is_admin = request["chat_id"] in self.admin_of and request["user_id"] == 123456
                result = {"status": "administrator" if is_admin else "member"}
            case "setWebhook":
                if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", request["secret_token"]):
                    return refusal(400, "Bad Request: secret token contains unallowed characters")
                self.webhook = request
            case "getWebhookInfo":
                result = {"url": self.webhook["url"] if self.webhook else ""} | self.trouble
            case "deleteWebhook":
                self.webhook = None
            case "sendMessage":
                if not request["text"].strip():
                    return refusal(400, "Bad Request: message text is empty")
                if len(request["text"].encode("utf-16-le")) > 2 * 4096:
                    return refusal(400, "Bad Request: message is too long")
                if any(
                    len(button["callback_data"].encode()) > 64 for button in buttons_of(request)
                ):
                    return refusal(400, "Bad Request: BUTTON_DATA_INVALID")
                self.messages.append(self._shown(request))
                result = {"message_id": len(self.messages), "chat": {"id": request["chat_id"]}}
            case "editMessageText":
                self.messages[request["message_id"] - 1] = self._shown(request)
            case "answerCallbackQuery" | "sendChatAction":
                pass
            case "getFile":
                if (content := self.files.get(request["file_id"])) is None:
                    return refusal(400, "Bad Request: invalid file_id")
                if len(content) > 20 * 2**20:
                    return refusal(400, "Bad Request: file is too big")
                result = {"file_size": len(content), "file_path": f"files/{request['file_id']}"}
            case "getUpdates":
                if self.webhook:
                    return refusal(
                        409, "Conflict: can't use getUpdates method while webhook is active"
                    )
                while self.updates and self.updates[0]["update_id"] < request.get("offset", 0):
                    del self.updates[0]
                if not self.updates:
                    self.stopping.wait(min(request["timeout"], self.longest_poll))
                result = self.updates[:100]
            case _:
                return refusal(404, "Not Found")
        return {"ok": True, "result": result}

    def _shown(self, request):
        message = dict(request)
        if not message.pop("link_preview_options", {}).get("is_disabled"):
            self.previewed += re.findall(r"https?://\S+", message["text"])[:1]
        return message


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        bot, _, method = self.path.rpartition("/")
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.calls.append((method, request))
        step = server.script.popleft() if server.script else ACCEPT
        if bot != f"/bot{server.token}":
            step = refusal(401, "Unauthorized")
        answer = step if isinstance(step, dict) else server.act(method, request)
        if step == STALL:
            server.stopping.wait()
        elif step != HANG_UP:
            self.send_response(answer.get("error_code", 200))
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def do_GET(self):
        file_id = self.path.removeprefix(f"/file/bot{self.server.token}/files/")
        self.send_response(200 if file_id in self.server.files else 404)
        self.end_headers()
        self.wfile.write(self.server.files.get(file_id, b""))

    def log_message(self, *args):
        pass


@contextmanager
def bot_api():
    with BotApiServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()


_update_ids = count(1000)


def update(chat_id, text="Hello", *, topic=None, author=None, **more):
    """What Telegram sends when someone writes in a chat."""
    chat = {"id": chat_id, "first_name": "Ann", "type": "private" if chat_id > 0 else "group"}
    message = {"message_id": 1, "chat": chat, "from": {"id": author or abs(chat_id)}, "text": text}
    if topic:
        message |= {"is_topic_message": True, "message_thread_id": topic}
    return {"update_id": next(_update_ids), "message": message | more}


def press(button, *, by):
    query = {"id": "query", "from": {"id": by}, "data": button["callback_data"]}
    return {"update_id": next(_update_ids), "callback_query": query}
