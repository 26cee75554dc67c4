"""Each recipe of docs/how-to/deployment.md, carried out on real processes."""

import json
import re
import shutil
import sqlite3
import ssl
import subprocess
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
import pytest
from websockets.sync.client import connect

from agents.scripted import ScriptedModel, call, route
from tests.factories import PASSWORD
from tests.servers.postgres import INITDB, Postgres
from tests.stack import (
    ROOT,
    Stack,
    eventually,
    free_port,
    is_listening,
    model_variables,
    redis_server,
    signed,
)

pytestmark = pytest.mark.deploy
needs_postgres = pytest.mark.skipif(not INITDB, reason="PostgreSQL is not installed")


def script(prompt):
    if prompt.is_dispatch:
        return route(session_key="one")
    return "Done." if prompt.messages[-1]["role"] == "tool" else call("notify", message="Seen")


@pytest.fixture(scope="module")
def variables():
    with ScriptedModel(script=script) as model:
        yield model_variables(model)


class Owner:
    """An account with a target, made on one installation and usable on its copies."""

    def __init__(self, stack):
        stack.manage("add_user", "owner", "--password-stdin", stdin=PASSWORD)
        self.token = stack.manage("api_token", "owner").stdout.strip()
        with stack.client(self.token) as api:
            settings = {"reactions_enabled": True, "instructions": "Tell me. ✓"}
            api.put("/synapse-settings", json=settings).raise_for_status()
            self.secret = api.post("/synapse-targets", json={"token_ref": "hub"}).json()["secret"]

    def post(self, client, event_id):
        body = json.dumps({"event_id": event_id, "event_type": "test", "payload": "\x00 é"})
        return client.post("/webhooks/synapse", content=body, headers=signed(self.secret, body))

    def react(self, stack, event_id=None):
        event_id = event_id or str(uuid.uuid4())
        with stack.client(self.token) as api:
            assert self.post(api, event_id).json()["duplicate"] is False
            query = {"event_id": event_id, "status": "finished"}
            return eventually(
                lambda: api.get("/synapse-deliveries", params=query).json()["results"]
            )[0]

    def everything(self, stack):
        """What REST shows, without the fractions of seconds, which a dump shortens."""
        with stack.client(self.token) as api:
            paths = ["/synapse-settings", "/synapse-settings/versions", "/notifications"]
            for listing in ("/sessions", "/synapse-deliveries"):
                paths += [f"{listing}/{row['id']}" for row in api.get(listing).json()["results"]]
            texts = [api.get(path).raise_for_status().text for path in paths]
        return [json.loads(re.sub(r"(T\d\d:\d\d:\d\d)\.\d+", r"\1", text)) for text in texts]

    def check_copy(self, copy, before, first):
        """The history is whole, the first event is still a duplicate, and its session goes on."""
        assert self.everything(copy) == before
        with copy.client() as client:
            assert self.post(client, first["event_id"]).json()["duplicate"] is True
        assert self.react(copy)["session_id"] == first["session_id"]


def secret_key_of(stack):
    return (stack.folder / "data/secret_key").read_text()


@contextmanager
def nginx(folder, *, port, upstream_port):
    """The shipped site, with only its addresses and certificate replaced."""
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    files = ["-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files]
    subprocess.run(command, check=True, capture_output=True)
    site = (ROOT / "deploy/nginx.conf").read_text()
    for old, new in {
        "/etc/letsencrypt/live/navi.example.com": folder,
        "/var/log/nginx": folder,
        "127.0.0.1:8000": f"127.0.0.1:{upstream_port}",
        "listen 80": f"listen 127.0.0.1:{free_port()}",
        "listen 443": f"listen 127.0.0.1:{port}",
    }.items():
        site = site.replace(old, str(new))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    main = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {scratch}\n{site} }}")
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            eventually(lambda: is_listening(port))
            yield ssl.create_default_context(cafile=folder / "fullchain.pem")
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
def test_login_websocket_and_webhook_work_through_nginx(variables, tmp_path):
    port = free_port()
    url = f"https://localhost:{port}"
    with (
        Stack(**variables, NAVI_PUBLIC_URL=url, NAVI_TRUSTED_PROXIES="127.0.0.1") as stack,
        nginx(tmp_path, port=port, upstream_port=stack.port) as tls,
        httpx2.Client(
            base_url=url, verify=tls, trust_env=False, headers={"Origin": url}
        ) as browser,
    ):
        owner = Owner(stack.start())
        browser.get("/app/login")
        form = {"username": "owner", "password": PASSWORD}
        login = browser.post(
            "/app/login", data=form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        )
        assert login.status_code == 302
        assert all(cookie.secure for cookie in browser.cookies.jar)

        cookie = {"Cookie": f"sessionid={browser.cookies['sessionid']}"}
        address = f"wss://localhost:{port}/ws/user"
        with connect(address, ssl=tls, origin=url, additional_headers=cookie, proxy=None) as socket:
            socket.recv(30)
            assert owner.post(browser, "first").status_code == 200
            eventually(lambda: json.loads(socket.recv(30)).get("message") == "Seen")
        owner.post(browser, "second")
        assert browser.get("/synapse-deliveries?limit=1").json()["next"].startswith(url)
    logged = (tmp_path / "access.log").read_text()
    assert '"GET /synapse-deliveries" 200' in logged
    assert "limit=1" not in logged


@needs_postgres
def test_two_hosts_with_their_own_data_folders_are_one_installation(variables):
    with Postgres() as postgres, redis_server() as redis:
        shared = variables | {
            "DATABASE_URL": postgres.url,
            "REDIS_URL": redis,
            "SECRET_KEY": "k" * 50,
        }
        with Stack(**shared) as one, Stack(**shared) as two:
            # Started together, so that they also race to migrate.
            one.start_server(wait=False)
            two.start()
            eventually(lambda: is_listening(one.port))
            owner = Owner(one)
            first = owner.react(one)
            owner.check_copy(two, owner.everything(one), first)
            two.kill()
            one.start_worker()
            assert owner.react(one)["session_id"] == first["session_id"]


def test_a_backup_of_a_running_sqlite_installation_restores(variables):
    with Stack(**variables) as original, Stack(**variables) as restored:
        owner = Owner(original.start())
        first = owner.react(original)
        source, copy = original.folder / "data", restored.folder / "data"
        copy.mkdir()
        with closing(sqlite3.connect(source / "navi.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(copy / "navi.sqlite3")])
        shutil.copy(source / "secret_key", copy)
        owner.check_copy(restored.start(), owner.everything(original), first)


@needs_postgres
def test_sqlite_moves_to_postgresql_and_a_dump_of_that_restores(variables, tmp_path):
    dump = str(tmp_path / "navi.jsonl")
    with Stack(**variables) as embedded, Postgres() as postgres, Postgres() as spare:
        owner = Owner(embedded.start())
        first = owner.react(embedded)
        before = owner.everything(embedded)
        embedded.kill()
        excluded = ["-e", "contenttypes", "-e", "auth.permission"]
        embedded.manage("dumpdata", "--format=jsonl", "--natural-foreign", *excluded, "-o", dump)

        same_key = variables | {"SECRET_KEY": secret_key_of(embedded)}
        with Stack(**same_key, DATABASE_URL=postgres.url) as moved:
            moved.manage("migrate")
            moved.manage("loaddata", dump)
            owner.check_copy(moved.start(), before, first)
            before = owner.everything(moved)
            programs = Path(INITDB).resolve().parent
            archive = subprocess.check_output([programs / "pg_dump", "-Fc", postgres.url])

        subprocess.run([programs / "pg_restore", "-d", spare.url], input=archive, check=True)
        with Stack(**same_key, DATABASE_URL=spare.url) as restored:
            owner.check_copy(restored.start(), before, first)
