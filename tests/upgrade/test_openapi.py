"""A client that was generated from a release's OpenAPI schema keeps working."""

import json
import re
from copy import deepcopy

import pytest

from tests.upgrade import breaks
from tests.upgrade.release import Upgradable

PROSE = {"description", "summary", "title", "example", "examples"}
NAMED = {"properties", "paths", "responses", "content", "parameters"}
"""Keys whose own keys are names, which may look like keywords."""
CEILINGS = {"maxLength", "maximum", "maxItems"}
FLOORS = {"minLength", "minimum", "minItems"}
RESTRICTIONS = CEILINGS | FLOORS | {"enum", "pattern", "readOnly"}


@pytest.fixture(scope="module")
def released(release):
    with Upgradable() as stack:
        stack.root = release.folder
        return json.loads(stack.manage("spectacular", "--format", "openapi-json").stdout)


def inlined(node, schema):
    """With references replaced by what they name, and parameters keyed by their names."""
    if isinstance(node, list):
        return [inlined(item, schema) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return inlined(schema["components"]["schemas"][node["$ref"].rpartition("/")[2]], schema)
    node = {key: inlined(value, schema) for key, value in node.items()}
    if "operationId" in node:
        node["parameters"] = {each["name"]: each for each in node.get("parameters", ())}
    return node


def losses(old, new, path=()):
    where, key = " ".join(path), path[-1] if path else ""
    if key in CEILINGS | FLOORS and isinstance(old, int | float):
        if new < old if key in CEILINGS else new > old:
            yield f"{where} is stricter"
    elif isinstance(old, dict) and isinstance(new, dict):
        yield from _losses_in_object(old, new, path)
    elif isinstance(old, list) and isinstance(new, list):
        for item in old:
            if all(any(losses(item, other, (*path, ""))) for other in new):
                yield f"{where} lacks {item!r:.80}"
    elif old != new and not (isinstance(new, list) and old in new and "requestBody" in path):
        yield f"{where} was {old!r:.80} and is {new!r:.80}"


def _losses_in_object(old, new, path):
    where = " ".join(path)
    is_input = "responses" not in path
    has_names = bool(path) and path[-1] in NAMED
    ignored = set() if has_names else PROSE | ({"required"} if is_input else set())
    for key in old.keys() - ignored:
        if key in new:
            yield from losses(old[key], new[key], (*path, key))
        elif has_names or key not in RESTRICTIONS:
            yield f"{where} {key} is gone"
    if is_input and not has_names:
        for key in _demands(new) - _demands(old):
            yield f"{where} newly demands {key}"


def _demands(node):
    """What a request must meet here."""
    required = node.get("required") or ()
    names = ["itself"] if required is True else required
    fields = node.get("properties", {})
    parameters = [name for name, each in node.get("parameters", {}).items() if each.get("required")]
    sent = [name for name in names if not fields.get(name, {}).get("readOnly")]
    return {*sent, *parameters, *(RESTRICTIONS & node.keys())}


def lost(old, new):
    return sorted(losses(inlined(old["paths"], old), inlined(new["paths"], new), ("paths",)))


def test_the_schema_loses_nothing_that_the_release_had(released, client):
    found = lost(released, client.get("/api/schema").json())
    found = [loss for loss in found if not any(re.search(known, loss) for known in breaks.SCHEMA)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    "change",
    [
        lambda paths, rule: paths.pop("/grants"),
        lambda paths, rule: paths["/sessions"].pop("post"),
        lambda paths, rule: paths["/sessions"]["get"]["parameters"].pop(),
        lambda paths, rule: rule["Rule"]["properties"].pop("task"),
        lambda paths, rule: rule["Rule"]["properties"]["id"].update(type="string"),
        lambda paths, rule: rule["RuleRequest"]["properties"]["task"].update(maxLength=10),
        lambda paths, rule: rule["RuleRequest"]["required"].append("name"),
    ],
    ids=["route", "method", "parameter", "field", "type", "limit", "requirement"],
)
def test_each_kind_of_loss_is_noticed(released, change):
    changed = deepcopy(released)
    change(changed["paths"], changed["components"]["schemas"])
    assert lost(released, changed)
