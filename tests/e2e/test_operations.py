"""What an operator puts around navi, and what a bad day puts in front of it."""

import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest
import yaml

from agents.scripted import route
from tests.e2e.api import finished, listed, post
from tests.forks import ForkedStack
from tests.servers import programs
from tests.servers.postgres import INITDB, Postgres
from tests.stack import ROOT, eventually, free_port, model_variables, redis_server

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def cluster(model_server):
    """Behind PgBouncer, with two slots for reactions."""
    programs.find("redis-server")
    if not INITDB:
        pytest.skip("PostgreSQL is not installed")
    with (
        Postgres() as postgres,
        programs.pgbouncer(postgres.url) as pooled,
        redis_server() as redis,
    ):
        variables = {
            "DATABASE_URL": pooled,
            "REDIS_URL": redis,
            "NAVI_CONCURRENCY": "2",
            "NAVI_METRICS_TOKEN": "scrape",
        }
        with ForkedStack(**model_variables(model_server), **variables) as stack:
            stack.start(workers=0)
            # As Celery's own command, with no flags.
            with (stack.folder / "log").open("a") as log:
                stack.workers.append(
                    subprocess.Popen(celery("worker"), env=stack.env, stdout=log, stderr=log)
                )
            stack.wait_for(stack.workers[0])
            with closing(stack.add_user("ann")) as stack.api:
                stack.api.put("/synapse-settings", json={"reactions_enabled": True})
                stack.target = post(stack.api, "/synapse-targets", token_ref="any", scheme="bearer")
                yield stack


def celery(*arguments):
    return [sys.executable, "-m", "celery", "-A", "navi_project", *arguments]


def send(stack, event_type):
    headers = {"Authorization": f"Bearer {stack.target['secret']}"}
    stack.api.post(
        f"/webhooks/{stack.target['id']}", json={"event_type": event_type}, headers=headers
    ).raise_for_status()


def test_a_hanging_model_shows_in_celerys_tools_and_delays_no_notification(cluster, model):
    mended = threading.Event()
    model.script = lambda prompt: mended.wait() and (route() if prompt.is_dispatch else "Done.")
    post(cluster.api, "/synapse-rules", event_type="urgent", action="notify")
    port = free_port()
    flower = celery("flower", "--address=127.0.0.1", f"--port={port}")
    try:
        for event_type in ["slow"] * 20 + ["urgent"]:
            send(cluster, event_type)
        listed(cluster.api, "/notifications", 1)
        assert (
            subprocess.check_output(
                celery("inspect", "active", "--json", "--timeout=5"), env=cluster.env, text=True
            ).count('"name": "synapse.react"')
            == 2
        )
        with programs.serving(
            flower, port, env=cluster.env | {"FLOWER_UNAUTHENTICATED_API": "true"}
        ) as monitor:
            mended.set()
            eventually(
                lambda: send(cluster, "quick") or "synapse.react" in monitor.get("/api/tasks").text,
                interval=1,
            )
    finally:
        mended.set()
    finished(cluster.api, 21)
    assert listed(cluster.api, "/synapse-deliveries", 1, q="urgent")[0]["event_type"] == "urgent"


def test_prometheus_scrapes_with_the_documented_config(cluster, tmp_path):
    manual = (ROOT / "docs/reference/metrics.md").read_text()
    [job] = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])["scrape_configs"]
    (tmp_path / "token").write_text("scrape\n")
    job["authorization"]["credentials_file"] = str(tmp_path / "token")
    job |= {"scheme": "http", "static_configs": [{"targets": [f"127.0.0.1:{cluster.port}"]}]}
    with programs.prometheus(job) as prometheus:
        eventually(
            lambda: "navi_" in prometheus.get("/api/v1/label/__name__/values").text, interval=0.5
        )
        assert (
            prometheus.get("/api/v1/query?query=up").json()["data"]["result"][0]["value"][1] == "1"
        )


def test_a_sender_may_check_the_url_use_put_and_carry_the_token_in_the_url(cluster):
    target = post(
        cluster.api,
        "/synapse-targets",
        token_ref="nas",
        scheme="bearer",
        options={"token_in_url": True},
    )
    post(cluster.api, "/synapse-rules", target_id=target["id"], action="ignore")
    with cluster.client() as sender:
        url = f"/webhooks/{target['id']}?token={target['secret']}"
        assert [
            sender.head(url).status_code,
            sender.put(url, content="ACME crossed 40").status_code,
        ] == [200, 200]
    listed(cluster.api, "/synapse-deliveries", 1, target_id=target["id"], status="skipped")
    assert target["secret"] not in cluster.log


def test_only_navi_reads_a_form_and_only_after_its_secret(cluster):
    def answer(secret):
        headers = {"Authorization": f"Bearer {secret}", "Content-Type": "multipart/form-data"}
        return cluster.api.post(f"/webhooks/{cluster.target['id']}", content="?", headers=headers)

    assert answer("wrong").status_code == 401
    assert "boundary" in answer(cluster.target["secret"]).json()["detail"]


def test_the_favicon_is_served_as_an_image(cluster):
    response = cluster.api.head("/favicon.ico", follow_redirects=True)
    assert (response.status_code, response.headers["Content-Type"]) == (200, "image/png")


def test_half_sent_requests_are_dropped(cluster):
    starts = [
        b"",
        b"POST /web",
        b"POST /webhooks/synapse HTTP/1.1\r\nContent-Length: 10\r\n\r\n12",
    ] * 100
    with ExitStack() as cleanup:
        sockets = [
            cleanup.enter_context(socket.create_connection(("127.0.0.1", cluster.port), timeout=45))
            for _ in starts
        ]
        for each, start in zip(sockets, starts, strict=True):
            each.sendall(start)
        assert cluster.api.get("/healthz").is_success
        for each in sockets:
            with suppress(ConnectionResetError):
                assert each.recv(1) == b""
    assert len(cluster.logged("server.request_timed_out")) == len(starts)


def test_an_account_is_deleted_while_its_sender_is_posting(cluster):
    with closing(cluster.add_user("leaving")) as api, ThreadPoolExecutor() as threads:
        target = post(api, "/synapse-targets", token_ref="any", scheme="bearer")
        headers = {"Authorization": f"Bearer {target['secret']}"}

        def keep_posting():
            while (
                api.post(f"/webhooks/{target['id']}", json={}, headers=headers).status_code != 401
            ):
                time.sleep(0.02)

        sender = threads.submit(keep_posting)
        code = (
            "from sessions_app.accounts import removal; "
            "removal.delete(user=User.objects.get(username='leaving'))"
        )
        cluster.manage("shell", "-c", code)
        sender.result()
        assert api.get("/sessions").status_code == 401
