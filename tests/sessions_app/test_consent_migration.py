from importlib import import_module

from django.apps import apps
from django.db import models
from django.db.migrations.state import ProjectState

tie = import_module("sessions_app.migrations.0003_tie_consent_to_connections").tie


def models_of_that_time():
    """Today's tables, with their owner's key under the name that the migration knows."""
    state = ProjectState.from_apps(apps)
    for name in ("connection", "grant", "approval"):
        state.remove_field("sessions_app", name, "workspace")
        state.add_field(
            "sessions_app",
            name,
            "user",
            models.ForeignKey("sessions_app.Workspace", models.CASCADE, db_column="workspace_id"),
            True,
        )
    return state.apps


def test_each_stored_grant_finds_the_connection_that_its_text_names(admin, user):
    kinds = {"web": "ssh", "web-2": "ssh", "cal": "mcp_http", "cal__work": "mcp_stdio"}
    for name, kind in kinds.items():
        admin.workspace.connections.create(name=name, kind=kind, config="{}")
    expected = {
        ("ssh_exec", "On web, as root@a, run: echo On web-2, "): "web",
        ("ssh_exec", "On web-2, as root@b, run: true"): "web-2",
        ("ssh_exec", "On gone, as root@c, run: true"): None,
        ("ssh_exec", ""): None,
        ("mcp__cal__add", ""): "cal",
        ("mcp__cal__work__add", "Call work__add on cal"): "cal",
        ("mcp__cal__work__add_0123456789", ""): "cal__work",
        ("mcp__calendar__add", ""): None,
        ("switch_profile", "Switch to the admin-only profile web"): None,
    }
    for number, (tool, summary) in enumerate(expected):
        admin.workspace.grants.create(tool=tool, summary=summary, scope_digest=number)
    strangers = user.workspace.grants.create(tool="mcp__cal__add")

    tie(models_of_that_time(), None)

    found = admin.workspace.grants.values_list("tool", "summary", "connection__name")
    assert {(tool, summary): name for tool, summary, name in found} == expected
    strangers.refresh_from_db()
    assert strangers.connection is None
