"""A Web Push service on loopback, and the browser that it serves."""

import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.utils.http import urlsafe_base64_encode


class PushService(ThreadingHTTPServer):
    """Answers with `status` and `headers`. `pushes` holds each request's headers and body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 201
        self.headers = {}
        self.trickles = False
        self.pushes = []
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._auth = os.urandom(16)

    def subscription(self, name="secret-path"):
        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {"p256dh": urlsafe_base64_encode(point), "auth": urlsafe_base64_encode(self._auth)}
        return {"endpoint": f"{self.url}/{name}", "expirationTime": None, "keys": keys}

    def decrypted(self):
        return [
            json.loads(http_ece.decrypt(body, private_key=self._key, auth_secret=self._auth))
            for _, body in self.pushes
        ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.pushes.append((self.headers, body))
        if self.server.trickles:
            return self._trickle()
        self.send_response(self.server.status)
        for name, value in {"Content-Length": "0", **self.server.headers}.items():
            self.send_header(name, value)
        return self.end_headers()

    def _trickle(self):
        """A head that never ends, in bytes that come sooner than any read would time out."""
        with suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.1 201 Created\r\nSlow: ")
            while self.server.trickles:
                self.wfile.write(b".")
                time.sleep(0.05)

    def log_message(self, *args):
        pass


@contextmanager
def push_service():
    with PushService() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
