import subprocess
import sys

import pytest
from django.db import connection as database

from sessions_app.connections import checks, connections
from sessions_app.consent import approvals
from sessions_app.errors import Conflict, Forbidden, Refusal
from sessions_app.models import Connection
from synapse_app.preferences import permissions
from tests.stack import ROOT

URL = "http://127.0.0.1:9/mcp"
HOST = {
    "address": "127.0.0.1",
    "username": "deploy",
    "password": "hunter2hunter2",
    "host_key": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB",
    "safe_commands": ["uptime"],
}
CONFIGS = {
    "ssh": HOST,
    "mcp_http": {"url": URL, "headers": {"X-Key": "hunter2hunter2"}, "safe_tools": ["add"]},
    "mcp_stdio": {"command": "true", "env": {"KEY": "hunter2hunter2"}, "safe_tools": ["add"]},
}
MOVES = [
    ("ssh", {"address": "127.0.0.2"}),
    ("ssh", {"port": 2222}),
    ("ssh", {"host_key": HOST["host_key"][:-4] + "AgIC"}),
    ("mcp_http", {"url": f"{URL}/other"}),
    ("mcp_stdio", {"command": "false"}),
    ("mcp_stdio", {"args": ["--other"]}),
]


def add(user, kind="mcp_http", name="cal", **changes):
    return connections.create(
        workspace=user.workspace, kind=kind, name=name, config=CONFIGS[kind] | changes
    )


@pytest.mark.parametrize("kind", CONFIGS)
def test_credentials_are_encrypted_at_rest(admin, kind):
    assert "hunter2" in add(admin, kind).config
    with database.cursor() as cursor:
        cursor.execute("SELECT config FROM sessions_app_connection")
        assert "hunter2" not in cursor.fetchone()[0]


def test_by_default_each_profile_with_a_tool_for_it_may_use_it(admin):
    assert add(admin, "ssh", "web").profiles == ["sysadmin"]
    assert add(admin).profiles == ["assistant", "secretary", "sysadmin"]


def test_names_and_profiles_are_taken_as_typed(admin):
    made = connections.create(
        workspace=admin.workspace,
        kind="ssh",
        name=" Web 1 ",
        config=HOST,
        profiles=[" SysAdmin", "sysadmin"],
    )
    assert (made.name, made.profiles) == ("web-1", ["sysadmin"])
    with pytest.raises(Refusal, match="with this name"):
        add(admin, name="WEB-1")


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"name": "почта"}, "name"),
        ({"url": "ftp://127.0.0.1"}, "url"),
        ({"time_limit": 0}, "time_limit"),
        ({"headers": "Bearer hunter2"}, "headers"),
        ({"headers": {"Bearer hunter2": 1}}, "headers"),
        ({"colour": "hunter2"}, "colour"),
        ({"safe_tools": ["x" * 100_000]}, None),
    ],
)
def test_a_refusal_names_the_field_and_never_quotes_it(admin, changes, field):
    with pytest.raises(Refusal) as refusal:
        add(admin, **changes)
    assert refusal.value.field == field
    assert "hunter2" not in str(refusal.value)
    assert not Connection.objects.exists()


def test_an_account_has_a_limited_number(admin, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 1)
    add(admin)
    with pytest.raises(Conflict, match="at most 1"):
        add(admin, name="another")


@pytest.mark.parametrize("kind", CONFIGS)
def test_an_omitted_credential_stays(admin, kind):
    made = add(admin, kind)
    connections.update(connection=made, name="renamed", config={"time_limit": 5})
    assert (made.name, connections.config_of(made).time_limit) == ("renamed", 5)
    assert "hunter2" in made.config


def test_respelling_the_address_is_no_move(admin):
    made = add(admin, "ssh", address="localhost")
    connections.update(connection=made, config={"address": " LOCALHOST ", "port": "22"})
    assert "hunter2" in made.config


@pytest.mark.parametrize(("kind", "move"), MOVES)
def test_no_credential_or_exemption_follows_a_move(admin, kind, move):
    made = add(admin, kind)
    with pytest.raises(Refusal, match="Give them again"):
        connections.update(connection=made, config=move)
    fresh = {"ssh": {"password": "new"}, "mcp_http": {"headers": {}}, "mcp_stdio": {"env": {}}}
    connections.update(connection=made, config=move | fresh[kind])
    config = connections.config_of(made)
    assert "hunter2" not in made.config
    assert config.shown().items() >= move.items()
    assert getattr(config, config.EXEMPTIONS[0]) == []


@pytest.mark.parametrize("kind", CONFIGS)
def test_only_an_admin_adds_or_changes_hosts_programs_and_private_addresses(user, admin, kind):
    with pytest.raises(Forbidden, match="Only admins"):
        add(user, kind)
    made = add(admin, kind)
    admin.role = "user"
    admin.save()
    with pytest.raises(Forbidden, match="Only admins"):
        connections.update(connection=made, config={"time_limit": 5})
    connections.delete(connection=made)
    assert not Connection.objects.exists()


def test_a_former_admin_can_test_none_of_them(admin):
    host, program = add(admin, "ssh", "web"), add(admin, "mcp_stdio", "local")
    private = add(admin)
    admin.role = "user"
    admin.save()
    for made in (host, program):
        with pytest.raises(Forbidden):
            checks.check(connection=made)
    with pytest.raises(Forbidden):
        checks.fetch_host_key(workspace=admin.workspace, address="127.0.0.1", port=9)
    assert "private address" in checks.check(connection=private).detail


@pytest.mark.parametrize(
    ("change", "stays"),
    [
        (lambda c: connections.update(connection=c, config={"time_limit": 5}), True),
        (lambda c: connections.update(connection=c, name="other"), False),
        (lambda c: connections.update(connection=c, config={"headers": {"X-Key": "b"}}), False),
        (lambda c: connections.delete(connection=c), False),
        (lambda c: Connection.objects.all().delete(), False),
    ],
)
def test_a_grant_by_name_lasts_as_long_as_the_name_means_that_server(admin, user, change, stays):
    made = add(admin)
    permissions.stop_asking(workspace=admin.workspace, tool="mcp__cal__add", by=admin)
    others = [
        approvals.grant(workspace=admin.workspace, tool="mcp__calendar__add"),
        approvals.grant(workspace=user.workspace, tool="mcp__cal__add"),
    ]
    change(made)
    assert (
        approvals.is_granted(
            workspace=admin.workspace, tool="mcp__cal__add", scope="", arguments={}
        )
        == stays
    )
    assert all(
        approvals.is_granted(workspace=g.workspace, tool=g.tool, scope="", arguments={})
        for g in others
    )


def test_the_heavy_drivers_are_loaded_only_when_used():
    script = (
        "import sys, django; django.setup(); import navi_project.urls, sessions_app.tools.mcp;"
        "print(*{'asyncssh', 'mcp', 'mcp_types'} & {*sys.modules})"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr


@pytest.mark.parametrize("when", ["before the edit", "during its checks"])
def test_an_edit_does_not_bring_back_a_credential_that_was_replaced(admin, monkeypatch, when):
    stale = connections.create(
        workspace=admin.workspace, kind="mcp_http", name="one", config=CONFIGS["mcp_http"]
    )

    def replace_credential(*args, **kwargs):
        monkeypatch.undo()
        connections.update(
            connection=Connection.objects.get(), config={"headers": {"X-Key": "new"}}
        )

    if when == "before the edit":
        replace_credential()
    else:
        monkeypatch.setattr(connections, "require_public", replace_credential)
    connections.update(connection=stale, config={"time_limit": 5})

    stored = connections.config_of(Connection.objects.get()).revealed()
    assert (stored["headers"], stored["time_limit"]) == ({"X-Key": "new"}, 5)
