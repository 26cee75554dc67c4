"""Real programs on loopback. A test that needs one is skipped where it is not installed."""

import imaplib
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.stack import eventually, free_port, is_listening


def find(*names):
    path = f"{os.environ['PATH']}:/usr/sbin"
    return next(
        filter(None, (shutil.which(name, path=path) for name in names)), None
    ) or pytest.skip(f"{names[0]} is not installed")


@contextmanager
def folder():
    """One that a program can use after it has dropped root."""
    with tempfile.TemporaryDirectory(prefix="navi-program-") as name:
        Path(name).chmod(0o777)
        yield Path(name)


def unprivileged():
    return {"user": "nobody", "group": "nogroup"} if os.getuid() == 0 else {}


@contextmanager
def serving(command, port, **options):
    """Yields an HTTP client, once the program listens."""
    with subprocess.Popen(command, **options) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, f"{command[0]} did not start"
            with httpx2.Client(
                base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60
            ) as client:
                yield client
        finally:
            process.kill()  # Flower sometimes outlives a SIGTERM.


@contextmanager
def alertmanager(url, secret):
    hook = {"url": url, "http_config": {"authorization": {"credentials": secret}}}
    routing = {"group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"}
    config = {
        "route": routing | {"receiver": "navi"},
        "receivers": [{"name": "navi", "webhook_configs": [hook]}],
    }
    port = free_port()
    with folder() as home:
        (home / "config.yml").write_text(json.dumps(config))
        options = [
            f"--config.file={home}/config.yml",
            f"--storage.path={home}",
            f"--web.listen-address=127.0.0.1:{port}",
            "--cluster.listen-address=",
        ]
        with serving([find("prometheus-alertmanager", "alertmanager"), *options], port) as client:
            yield client


def alert(manager, name, *, resolved=False):
    now = datetime.now(UTC)
    times = {"startsAt": (now - timedelta(minutes=1)).isoformat()} | (
        {"endsAt": now.isoformat()} if resolved else {}
    )
    manager.post(
        "/api/v2/alerts", json=[{"labels": {"alertname": name}} | times]
    ).raise_for_status()


@contextmanager
def prometheus(scrape_config):
    port = free_port()
    with folder() as home:
        (home / "config.yml").write_text(
            json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape_config]})
        )
        options = [
            f"--config.file={home}/config.yml",
            f"--storage.tsdb.path={home}/data",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        with serving([find("prometheus"), *options], port) as client:
            yield client


class Ntfy:
    def __init__(self, client):
        self.client = client

    def url(self, topic):
        return str(self.client.base_url.join(topic))

    def messages(self, topic):
        return [json.loads(line) for line in self.client.get(f"/{topic}/json?poll=1").iter_lines()]

    def press(self, action):
        """As the app does."""
        return httpx2.request(
            action["method"], action["url"], content=action["body"], trust_env=False
        )


@contextmanager
def ntfy(*, most_requests=None):
    """With `most_requests`, it answers 429 after so many, as ntfy.sh does after 60."""
    port = free_port()
    options = ["--listen-http", f"127.0.0.1:{port}"]
    if most_requests:
        options += ["--visitor-request-limit-burst", str(most_requests)]
        options += ["--visitor-request-limit-replenish", "1h"]
    else:
        options += ["--visitor-request-limit-exempt-hosts", "127.0.0.1"]
    with serving([find("ntfy"), "serve", *options], port) as client:
        yield Ntfy(client)


class Mailpit:
    def __init__(self, client, port):
        self.client, self.port, self.url = client, port, f"smtp://127.0.0.1:{port}"

    def messages(self):
        listed = self.client.get("/api/v1/messages").json()["messages"]
        return [
            self.client.get(f"/api/v1/message/{each['ID']}").json() for each in reversed(listed)
        ]


@contextmanager
def mailpit(*more_options):
    web, smtp = free_port(), free_port()
    options = [
        "--listen",
        f"127.0.0.1:{web}",
        "--smtp",
        f"127.0.0.1:{smtp}",
        "--disable-version-check",
        "--smtp-disable-rdns",
        *more_options,
    ]
    with serving([find("mailpit"), *options], web) as client:
        eventually(lambda: is_listening(smtp))
        yield Mailpit(client, smtp)


DOVECOT = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap
listen = 127.0.0.1
ssl = no
disable_plaintext_auth = no
auth_failure_delay = 0
mail_location = maildir:{home}/mail/%u
mail_fsync = never
{settings}
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={home}/mail/%u
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""


class Dovecot:
    def __init__(self, port, home):
        self.port, self.home = port, home

    def file_of(self, mail):
        stored = (self.home / "mail/ann").glob("[cn][ue][rw]/*")
        return next(path for path in stored if path.read_bytes().split() == mail.split())

    def config(self, **changes):
        place = {"host": "127.0.0.1", "port": self.port, "security": "none", "interval": 1}
        return place | {"username": "ann", "password": "secret"} | changes

    @contextmanager
    def client(self):
        with imaplib.IMAP4("127.0.0.1", self.port) as client:
            client.login("ann", "secret")
            yield client

    def deliver(self, *mails, folder="INBOX", received=None, is_read=False):
        flags = r"(\Seen)" if is_read else None
        with self.client() as client:
            for mail in mails:
                assert client.append(folder, flags, received, mail)[0] == "OK"


@contextmanager
def dovecot(settings=""):
    if os.getuid():
        pytest.skip("This Dovecot is set up to be started by root")
    port = free_port()
    with folder() as home:
        (home / "config").write_text(DOVECOT.format(home=home, port=port, settings=settings))
        with serving([find("dovecot"), "-F", "-c", home / "config"], port):
            yield Dovecot(port, home)


def mail(number, **headers):
    """In turn plain, HTML and with an attachment, and in several charsets."""
    charset, word = [
        ("utf-8", "请求"),
        ("koi8-r", "счёт"),
        ("iso-8859-1", "Grüße"),
        ("shift_jis", "請求"),
    ][number % 4]
    message = EmailMessage()
    fields = {
        "From": "Bob <bob@example.com>",
        "Subject": f"{word} {number}",
        "Message-ID": f"<{number}@example.com>",
    }
    for name, value in (fields | headers).items():
        message[name] = value
    if number % 3 == 1:
        message.set_content(
            f"<p>{word} number {number}</p>", subtype="html", charset=charset, cte="base64"
        )
    else:
        message.set_content(f"{word} number {number}", charset=charset, cte="quoted-printable")
    if number % 3 == 2:
        message.add_attachment(b"%PDF", "application", "pdf", filename=f"{word}.pdf")
    return message.as_bytes()


GITEA = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


@contextmanager
def gitea():
    """Yields a client that is signed in as its one user, ann."""
    port = free_port()
    with folder() as home:
        (config := home / "app.ini").write_text(GITEA.format(port=port))
        config.chmod(0o666)
        program = [find("gitea"), "--config", config, "--work-path", home]
        options = {
            "cwd": home,
            "env": {"HOME": str(home), "PATH": "/usr/bin:/bin", "USER": "nobody"},
            **unprivileged(),
        }
        account = [
            "--username",
            "ann",
            "--password",
            "a-long-password",
            "--email",
            "ann@example.com",
            "--must-change-password=false",
        ]
        for step in (["migrate"], ["admin", "user", "create", *account]):
            subprocess.run([*program, *step], check=True, **options)
        with serving([*program, "web"], port, **options) as client:
            client.auth = ("ann", "a-long-password")
            yield client


@contextmanager
def pgbouncer(database_url):
    """Yields the same database's URL, through a pool in transaction mode."""
    port, url = free_port(), urlsplit(database_url)
    with folder() as home:
        (home / "config").write_text(
            f"[databases]\n* = host={url.hostname} port={url.port} user={url.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nlog_connections = "
            "0\nlog_disconnections = 0\n"
        )
        with serving([find("pgbouncer"), home / "config"], port, **unprivileged()):
            yield url._replace(netloc=f"{url.username}@127.0.0.1:{port}").geturl()
