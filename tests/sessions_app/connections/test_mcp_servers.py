import pytest

from agents.scripted import call
from sessions_app.connections import checks, connections, mcp_servers
from sessions_app.models import Run, User
from tests import acts
from tests.factories import UserFactory
from tests.servers import wayward_mcp
from tests.servers.plain_mcp import Journal

NOTE = call("mcp__local__note")


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


def add_server(person, journal):
    config = journal.config(safe_tools=["note", "grow", "grown"])
    return connections.create(
        workspace=person.workspace, kind="mcp_stdio", name="local", config=config, private=True
    )


@pytest.fixture
def local(admin, journal):
    return add_server(admin, journal)


def offered(model, person):
    acts.results_of(model, person)
    return {name.split("__")[2] for name in model.requests[-1].tool_names if "mcp__" in name}


def test_a_run_that_calls_no_tool_starts_no_server(model, admin, local, journal):
    assert checks.check(connection=local).ok
    assert offered(model, admin) == {"note", "grow"}
    assert (len(journal.started), journal.running) == (1, [])


def test_runs_share_a_program_and_workspaces_never_do(model, admin, local, journal):
    add_server(other := UserFactory(admin=True), journal)
    first, theirs, again = (acts.results_of(model, who, NOTE) for who in (admin, other, admin))
    assert first == again != theirs


def test_a_tool_that_a_call_adds_is_offered_at_once_and_stored(model, admin, local):
    results = acts.results_of(model, admin, call("mcp__local__grow"), call("mcp__local__grown"))
    assert results[0] == results[1]
    mcp_servers.pool.end()
    assert "grown" in offered(model, admin)
    acts.results_of(model, admin, NOTE)
    assert "grown" not in offered(model, admin)


@pytest.mark.parametrize(
    "change",
    [
        lambda local: connections.update(connection=local, config={"env": {"MODE": "new"}}),
        lambda local: connections.update(connection=local, profiles=[]),
        lambda local: connections.delete(connection=local),
        lambda local: User.objects.update(role="user"),
        lambda local: User.objects.update(is_active=False),
    ],
    ids=["settings", "profiles", "deleted", "demoted", "deactivated"],
)
def test_a_change_ends_the_program(model, admin, local, journal, change):
    acts.results_of(model, admin, NOTE)
    mcp_servers.tend()
    assert len(journal.running) == 1
    change(local)
    mcp_servers.tend()
    assert journal.running == []


def test_a_call_after_a_change_goes_to_a_new_program(model, admin, local, journal):
    acts.results_of(model, admin, NOTE)
    connections.update(connection=local, config={"time_limit": 5})
    [pid] = acts.results_of(model, admin, NOTE)
    assert journal.running == journal.started[1:] == [int(pid)]


def test_an_old_list_is_renewed_and_outlasts_its_servers_outage(model, admin, monkeypatch):
    with wayward_mcp.wayward_mcp() as server:
        connections.create(
            workspace=admin.workspace, kind="mcp_http", name="desk", config={"url": server.url}
        )
        before = offered(model, admin)
        mcp_servers.pool.end()
        monkeypatch.setitem(wayward_mcp.SCHEMAS, "close", True)
        assert offered(model, admin) == before
        monkeypatch.setattr(mcp_servers, "LIST_LASTS_SECONDS", 0)
        assert offered(model, admin) == before | {"close"}
        mcp_servers.pool.end()
        server.refusal = (503, {})
        assert offered(model, admin) == before | {"close"}
        assert "missing" not in str(Run.objects.latest("id").problems)
