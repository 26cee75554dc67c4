"""OpenAI's transcription endpoint, with its documented limits. It needs no library."""

import json
import threading
from collections import deque
from contextlib import contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ENDINGS = ("flac", "m4a", "mp3", "mp4", "mpeg", "mpga", "oga", "ogg", "wav", "webm")


class SpeechServer(ThreadingHTTPServer):
    """`hear` turns a recording into text. Each is billed as a minute.

    Queue statuses in `failures` to fail the next calls.
    """

    def __init__(self, hear, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.hear, self.failures, self.keys = hear, deque(), []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        parts = message_from_bytes(head + body).get_payload()
        file = next(part for part in parts if part.get_filename())
        self.server.keys.append(self.headers["Authorization"])
        if self.path != "/v1/audio/transcriptions":
            self.answer(404, {"error": {"message": "Not found."}})
        elif self.server.failures:
            self.answer(self.server.failures.popleft(), {"error": {"message": "Not now."}})
        elif not file.get_filename().endswith(ENDINGS):
            self.answer(400, {"error": {"message": "Invalid file format."}})
        else:
            text = self.server.hear(file.get_payload(decode=True))
            self.answer(200, {"text": text, "usage": {"type": "duration", "seconds": 60}})

    def answer(self, status, value):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *args):
        pass


@contextmanager
def speech_server(hear):
    with SpeechServer(hear) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
