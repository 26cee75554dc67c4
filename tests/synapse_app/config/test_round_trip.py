from random import Random

import jsonschema
import pytest
import yaml
from drf_spectacular.generators import SchemaGenerator

from sessions_app.workspaces import workspaces
from synapse_app.config import apply, recipes, sections
from synapse_app.config.export import export
from synapse_app.config.references import Secret
from synapse_app.config.schema import schema
from synapse_app.config.section import Job
from tests.belongings import undone
from tests.rest import client_of
from tests.synapse_app.config.set_ups import SetUp
from tests.test_isolation import rows

ROUTES = {
    "/synapse-settings": sections.Settings,
    "/connections": sections.Connections,
    "/telegram-bots": sections.Connections,
    "/channels": sections.Channels,
    "/synapse-targets": sections.Targets,
    "/synapse-rules": sections.Rules,
    "/synapse-schedules": sections.Schedules,
    "/synapse-expectations": sections.Expectations,
    "/synapse-pins": sections.Pins,
    "/grants": sections.Permissions,
    "/shares": sections.Shares,
    "/on-call": sections.OnCall,
}
VERSIONS = {"instructions_version": 0, "dispatcher_instructions_version": 0}
OF_A_BOT = {"token", "allowed_chats", "owner_id", "queue"}
"""The first three are in its `config`, and the last is its target's `when_busy`."""


def new_workspace(admin, name):
    return workspaces.create(by=admin, name=name, role="admin").memberships.get()


def secrets_in(value):
    if isinstance(value, Secret):
        yield value.variable, value.value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from secrets_in(inner)


def secrets_of(member):
    return dict(secrets_in([section(Job(member)).export() for section in sections.SECTIONS]))


def seen_by_rest(member):
    """A check that does not rest on the export: a field that it lost would differ here."""
    api, seen = client_of(member.user, member.workspace), {}
    for path, fields in {
        "/connections": ["name", "kind", "config", "credentials", "profiles", "private"],
        "/synapse-targets": ["scheme", "options", "is_active", "when_busy", "shares_memory"],
        "/synapse-schedules": [*sections.Schedules(Job(member)).serializer.fields],
        "/synapse-pins": ["event_id", "event_type", "received_at", "action", "teaches"],
    }.items():
        found = api.get(path).json()["results"]
        seen[path] = sorted(str([row[name] for name in fields]) for row in found)
    return seen | {"settings": api.get("/synapse-settings").json() | VERSIONS}


@pytest.mark.once
@pytest.mark.parametrize("seed", range(6))
def test_an_export_makes_the_same_set_up_in_an_empty_workspace(admin, telegram, seed):
    # Rolled back, since two workspaces cannot share a bot or a target's secret.
    with undone():
        first = new_workspace(admin, "First")
        SetUp(Random(seed), client_of(admin, first.workspace), first.workspace, telegram).make()
        first.refresh_from_db()
        text, secrets, seen = export(by=first), secrets_of(first), seen_by_rest(first)
        stored = rows()
        assert apply.apply(by=first, source=text.encode(), prune=True).changes == []
        assert rows() == stored

    assert not [secret for secret in secrets.values() if secret in text]
    assert "hush" not in text
    jsonschema.Draft202012Validator(schema()).validate(yaml.safe_load(text))
    second = new_workspace(admin, "Second")
    file = {"by": second, "source": text.encode(), "variables": secrets}
    assert apply.plan(**file).changes == apply.apply(**file).changes
    assert export(by=second) == text
    assert (secrets_of(second), seen_by_rest(second)) == (secrets, seen)
    assert apply.plan(**file, prune=True).changes == []


def test_each_rest_field_of_the_set_up_is_in_the_file_or_named_as_left_out(admin):
    api = SchemaGenerator().get_schema(public=True)
    job = Job(admin.memberships.get())
    for route, section in ROUTES.items():
        operations = api["paths"][route] | api["paths"].get(route + "/{id}", {})
        bodies = [each["requestBody"] for each in operations.values() if "requestBody" in each]
        assert bodies, route
        for body in bodies:
            name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
            fields = api["components"]["schemas"][name]["properties"]
            written = {name for name in fields if not fields[name].get("readOnly")}
            known = {*section(job).serializer.fields, *section.left_out}
            assert written - known == (OF_A_BOT if route == "/telegram-bots" else set()), route


def test_the_schema_is_public_takes_each_recipe_and_finds_a_typo(client):
    validator = jsonschema.Draft202012Validator(client.get("/api/config-schema").json())
    validator.check_schema(validator.schema)
    for name in recipes.titles():
        validator.validate(yaml.safe_load(recipes.text_of(name)))
    assert not validator.is_valid({"rules": [{"action": "ignore", "conditon": "x"}]})
    typo = {"kind": "ssh", "name": "web", "config": {"adress": "x"}}
    assert not validator.is_valid({"connections": [typo]})
