import re

import pytest
from django.db import connection as database

from agents.drivers import pinned
from agents.scripted import call, route
from sessions_app.connections import connections
from sessions_app.models import Run, User
from tests import acts
from tests.servers.mcp_server import TOKEN, mcp_http, stdio_config


@pytest.fixture(scope="module")
def running():
    with mcp_http() as server:
        yield server


@pytest.fixture
def server(running):
    running.outage = None
    running.hosts.clear()
    return running


@pytest.fixture
def calendar(admin, server):
    return connections.create(
        workspace=admin.workspace, kind="mcp_http", name="cal", config=server.config()
    )


@pytest.fixture
def order(model, admin_target):
    def order(a=1, b=2):
        model.reset()
        model.queue(route(), call("mcp__cal__add", a=a, b=b), "Done.")
        return acts.react(admin_target)

    return order


def answer(delivery, decision):
    acts.decide(delivery.session.approvals.get(), decision=decision)
    acts.work(delivery)
    return delivery.session.messages.get(role="tool").content


def test_a_programs_credential_reaches_neither_the_model_nor_the_log(model, admin, logs):
    config = stdio_config(safe_tools=["getenv"])
    connections.create(workspace=admin.workspace, kind="mcp_stdio", name="local", config=config)
    results = acts.results_of(model, admin, call("mcp__local__getenv", variable="TOKEN"))
    assert results == ["[hidden]"]
    assert TOKEN not in f"{model.requests}{logs}"


def test_a_tool_asks_unless_its_owner_marked_it_safe(calendar, order):
    delivery = order()
    assert (delivery.reason, delivery.detail) == ("approval", "Call add on cal")
    assert answer(delivery, "allow") == "3"
    connections.update(connection=calendar, config={"safe_tools": ["add"]})
    assert order().status == "finished"


def test_always_allow_can_fix_some_arguments(admin, client, calendar, order):
    answer(order(a=1, b=5), "allow")
    answer(order(a=9, b=5), "deny")
    delivery = order(a=1, b=2)
    url = f"/app/approvals/{delivery.session.approvals.get().pk}/narrow"
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")

    def verdicts(**query):
        return re.findall("Would (run|ask)", client.get(url, query).text)

    assert verdicts() == ["ask", "ask"]
    assert verdicts(fixed="a") == ["ask", "run"]
    client.post(url, {"fixed": "a"})
    acts.work(delivery)
    assert [delivery.status, order(a=1, b=7).status, order(a=2, b=2).status] == [
        "finished",
        "finished",
        "waiting",
    ]


def test_the_owner_chooses_the_tools_that_are_offered(admin, client, calendar, model):
    url = f"/app/settings/connections/{calendar.pk}"
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")
    page = client.post(f"{url}/test").text
    listed = re.findall('name="listed" value="(.+?)"', page)
    assert len(re.findall(r"About \d+ tokens a call", page)) == len(listed) > 2
    client.post(f"{url}/offered-tools", {"listed": listed, "offered_tools": ["add"]})
    acts.results_of(model, admin)
    assert [name for name in model.requests[-1].tool_names if "mcp" in name] == ["mcp__cal__add"]


def test_no_answer_passes_to_the_next_server_of_that_name(admin, server, calendar, order):
    unanswered = order()
    answer(order(), "always")
    assert order().status == "finished"
    connections.delete(connection=calendar)
    connections.create(
        workspace=admin.workspace, kind="mcp_http", name="cal", config=server.config()
    )
    order_to_the_new_server = order()
    assert "has changed" in unanswered.session.messages.get(role="tool").content
    assert order_to_the_new_server.reason == order().reason == "approval"


def test_a_dead_server_is_tried_once_and_costs_only_its_tools(model, admin, server, calendar):
    server.outage = 503
    acts.results_of(model, admin)
    one_attempt = len(server.hosts)
    results = acts.results_of(model, admin, call("list_profiles"), call("mcp__cal__add", a=1, b=2))
    run = Run.objects.latest("id")
    assert len(server.hosts) == 2 * one_attempt
    assert (run.status, run.had_errors, len(run.problems)) == ("finished", True, 1)
    assert "assistant" in results[0]
    assert "no such tool" in results[1]
    assert model.requests[-1].system.count("“cal” are missing") == 1
    assert "HTTP 503" not in model.requests[-1].system
    assert "HTTP 503" in run.problems[0]


def test_a_regular_user_can_use_a_public_server(model, user, server, monkeypatch):
    monkeypatch.setattr(connections, "public_host", lambda host: "127.0.0.1")
    monkeypatch.setattr(pinned, "public_address", lambda url: "127.0.0.1")
    connections.create(
        workspace=user.workspace, kind="mcp_http", name="cal", config=server.config()
    )
    assert acts.results_of(model, user, call("mcp__cal__add", a=1, b=2)) == ["3"]


def test_a_role_lost_in_the_middle_of_a_run_closes_a_private_server(model, admin, calendar):
    def demote(execute, sql, params, many, context):
        outcome = execute(sql, params, many, context)
        if sql.startswith("INSERT") and "toolcall" in sql:
            User.objects.filter(pk=admin.pk).update(role="user")
        return outcome

    with database.execute_wrapper(demote):
        [result] = acts.results_of(model, admin, call("mcp__cal__add", a=1, b=2))
    assert "mcp__cal__add" in model.requests[0].tool_names
    assert "no such tool" in result
    assert "private address" in str(Run.objects.get().problems)


def test_a_former_admins_program_is_not_started(model, admin, tmp_path):
    touch = {"command": "touch", "args": [str(tmp_path / "mark")]}
    connections.create(workspace=admin.workspace, kind="mcp_stdio", name="local", config=touch)
    User.objects.filter(pk=admin.pk).update(role="user")
    acts.results_of(model, admin)
    assert "Only an admin" in str(Run.objects.get().problems)
    assert not (tmp_path / "mark").exists()
