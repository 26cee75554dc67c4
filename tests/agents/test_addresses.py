import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from shutil import which

import pytest

from agents.drivers import pinned
from agents.network.addresses import PrivateAddress, UnknownHost, public_address
from sessions_app.notifications.transports import web
from sessions_app.notifications.transports.base import SendError


def resolve_to(monkeypatch, *answers):
    records = [(0, 0, 0, "", (answer, 0)) for answer in answers]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: records)


@pytest.mark.parametrize(
    "answer",
    [
        *["127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.1.1"],
        *["100.64.0.1", "192.0.0.100", "224.0.0.1", "255.255.255.255"],
        *["::", "::1", "fe80::1", "fd00::1", "fec0::1", "ff0e::1", "2001::1", "::10.0.0.1"],
        *["::ffff:10.0.0.1", "::ffff:100.64.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::"],
    ],
)
def test_one_private_answer_refuses_the_host(monkeypatch, answer):
    resolve_to(monkeypatch, "93.184.216.34", answer)
    with pytest.raises(PrivateAddress, match="private address"):
        public_address("https://push.test/")


@pytest.mark.parametrize("answer", ["93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822"])
def test_a_public_answer_is_returned(monkeypatch, answer):
    resolve_to(monkeypatch, answer)
    assert public_address("HTTPS://Push.Test:8443/path") == answer


@pytest.mark.parametrize(
    "url", ["", "push.test", "ftp://push.test", "http://", "http://[::1", "http://push.test:99999"]
)
def test_only_web_urls_pass(url):
    with pytest.raises(PrivateAddress, match="not a valid"):
        public_address(url)


def test_a_failed_lookup_is_told_apart(monkeypatch):
    def fail(*args, **kwargs):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    with pytest.raises(UnknownHost, match=r"push\.test could not be found"):
        public_address("https://push.test/")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.headers["Host"], self.path))
        self.send_response(307 if self.path == "/moved" else 200)
        self.send_header("Location", f"http://127.0.0.1:{self.server.server_port}/inside")
        self.end_headers()


@contextmanager
def web_server(tls=None):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def get(url):
    web.request("GET", url, service="The service", allow_private=False)


@pytest.fixture
def test_names_pass(monkeypatch):
    """Names under .test pass as loopback. No resolver knows them, so a second lookup fails."""
    monkeypatch.setattr(
        pinned,
        "public_address",
        lambda url: "127.0.0.1" if ".test:" in url else public_address(url),
    )


@pytest.mark.parametrize(
    "host", ["localhost", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "[::ffff:7f00:1]"]
)
def test_no_spelling_of_loopback_is_reached(host):
    with web_server() as server, pytest.raises(SendError, match="private"):
        get(f"http://{host}:{server.server_port}/")
    assert server.seen == []


def test_the_checked_address_is_used_and_no_redirect_is_followed(test_names_pass):
    with web_server() as server, pytest.raises(SendError, match="307"):
        get(f"http://push.test:{server.server_port}/moved")
    assert server.seen == [(f"push.test:{server.server_port}", "/moved")]


@pytest.mark.skipif(not which("openssl"), reason="openssl is not installed")
def test_the_certificate_must_match_the_name(monkeypatch, test_names_pass, tmp_path):
    command = (
        "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=push.test "
        "-addext subjectAltName=DNS:push.test"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    with web_server(tls) as server:
        get(f"https://push.test:{server.server_port}/")
        with pytest.raises(SendError, match="could not be reached"):
            get(f"https://other.test:{server.server_port}/")
    assert len(server.seen) == 1
