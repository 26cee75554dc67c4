"""Real processes from an empty data folder, set up and observed only as a user could."""

import json
import re
import uuid
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest
from django.conf import settings

from agents import scripted
from tests.servers.hub import hub as hub_server
from tests.stack import Stack, eventually, model_variables, redis_server, signed

ON_A_CLUSTER = pytest.mark.skipif(not settings.DATABASE_URL, reason="Set NAVI_TEST_DATABASE_URL.")


@contextmanager
def empty_database():
    name = f"navi_e2e_{uuid.uuid4().hex}"
    with psycopg.connect(settings.DATABASE_URL, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(settings.DATABASE_URL)._replace(path=name).geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def script(prompt):
    if prompt.is_dispatch:
        if "newsletter" in prompt.last:
            return scripted.skip()
        return scripted.route("sysadmin", "Look at the disk.", session_key="Host:DB1")
    if prompt.messages[-1]["role"] == "tool":
        return "I have told the owner."
    return scripted.call("notify", message="The disk is filling up.", level="warning")


@pytest.fixture(scope="module")
def hub():
    with hub_server() as server:
        yield server


@pytest.fixture(scope="module")
def model():
    with scripted.ScriptedModel(script=script) as server:
        yield server


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("embedded", marks=pytest.mark.once),
        pytest.param("cluster", marks=ON_A_CLUSTER),
    ],
)
def stack(request, model, hub):
    variables = model_variables(model)
    variables |= {"SYNAPSE_SOURCE_URL": hub.url, "SYNAPSE_SOURCE_API_KEY": hub.key}
    with ExitStack() as cleanup:
        if request.param == "cluster":
            variables["DATABASE_URL"] = cleanup.enter_context(empty_database())
            variables["REDIS_URL"] = cleanup.enter_context(redis_server())
        stack = cleanup.enter_context(Stack(**variables))
        if stack.is_cluster:
            stack.start_worker()
        # The server alone logs each module that it imports.
        stack.start_server(PYTHONPROFILEIMPORTTIME="1")
        yield stack


def results(client, path, **filters):
    return client.get(path, params=filters).raise_for_status().json()["results"]


def test_a_signed_event_becomes_a_finished_reaction(stack, model, hub):
    model.requests.clear()
    hub.events.clear()
    with stack.add_user("alice") as alice, stack.client() as sender:
        choices = {"push_target": "app_synapse", "instructions": "Warn me about disks."}
        alice.put(
            "/synapse-settings", json={"reactions_enabled": True} | choices
        ).raise_for_status()
        secret = alice.post("/synapse-targets", json={"token_ref": "hub"}).json()["secret"]

        def post(event_id, event_type, signed_with=secret):
            event = {"event_id": event_id, "event_type": event_type, "payload": {"disk": "Данные"}}
            body = json.dumps(event, ensure_ascii=False)
            return sender.post("/webhooks/synapse", content=body, headers=signed(signed_with, body))

        def react(event_id, event_type, status):
            ack = post(event_id, event_type).json()
            assert ack == {"ok": True, "event_id": event_id, "duplicate": False}
            wanted = {"event_id": event_id, "status": status}
            return eventually(lambda: results(alice, "/synapse-deliveries", **wanted), 180, 0.2)[0]

        first = react("1", "disk.full", "finished")
        second = react("2", "disk.full", "finished")
        assert react("3", "newsletter", "skipped")["reason"] == "dispatcher_skip"
        assert post("1", "disk.full").json()["duplicate"]
        assert post("4", "disk.full", signed_with="whsec_" + "A" * 32).status_code == 401
        assert len(results(alice, "/synapse-deliveries")) == 3

        # A regular user's event cannot reach the admins' profile that the dispatcher chose.
        assert (first["profile_id"], first["session_key"]) == ("assistant", "host:db1")
        assert second["session_id"] == first["session_id"]
        session = alice.get(f"/sessions/{first['session_id']}").json()
        assert session["name"] == "Synapse: disk.full"
        shown = [(message["role"], message["content"]) for message in session["messages"]]
        assert shown == 2 * [
            ("system", "Look at the disk."),
            ("assistant", ""),
            ("tool", "Delivered: app, synapse"),
            ("assistant", "I have told the owner."),
        ]
        assert "Данные" in model.requests[1].last
        assert "Warn me about disks." in model.requests[1].system
        assert len(model.requests) == 7
        notified = [(n["message"], n["level"]) for n in results(alice, "/notifications")]
        assert notified == 2 * [("The disk is filling up.", "warning")]

    eventually(lambda: len(hub.events) >= 4)
    assert sorted((e["subject"], e["action"], e["priority"]) for e in hub.events) == [
        *2 * [("navi-notification", "warning", "high")],
        *2 * [("reaction", "finished", "normal")],
    ]
    assert secret not in stack.log
    # Only the embedded server, which is its own worker, loads litellm.
    assert bool(re.search(r"\| +litellm\b", stack.log)) != stack.is_cluster


def test_the_worker_starts_without_a_warning_about_its_broker(stack):
    eventually(lambda: stack.logged("worker.started"))
    stack.add_user("bob").close()  # By now it has reached its broker.
    assert "No hostname was supplied" not in stack.log


def test_a_process_with_another_secret_key_refuses_to_start(stack):
    command = ["worker"] if stack.is_cluster else ["serve", "--port", "0"]
    refusal = stack.manage(*command, check=False, SECRET_KEY="the key of another installation")
    assert refusal.returncode == 1
    assert "another SECRET_KEY" in refusal.stderr
