"""The JSON Schema of the file, by which an editor completes and checks it."""

from functools import cache
from typing import Any

from rest_framework import serializers

from agents.drivers.configs import Config
from sessions_app.connections import connections
from sessions_app.models import Channel, Membership
from sessions_app.slack.config import SlackChannel
from synapse_app.config import references
from synapse_app.config.section import Field, Job, ListSection, Section
from synapse_app.config.sections import SECTIONS, Channels, Connections, Starters
from synapse_app.config.sections.settings import Document
from synapse_app.preferences.starters import STARTERS

PATH = "api/config-schema"

Schema = dict[str, Any]

_TYPES: list[tuple[Any, str | list[str]]] = [
    (serializers.BooleanField, "boolean"),
    (serializers.IntegerField, "integer"),
    (serializers.FloatField, "number"),
    (serializers.DecimalField, ["number", "string"]),
    (serializers.DictField, "object"),
]


@cache
def schema() -> Schema:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "navi's configuration file",
        "type": "object",
        "properties": {each.key: _of_section(each(Job(Membership()))) for each in SECTIONS},
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
    }


def _of_section(section: Section) -> Schema:
    if isinstance(section, Document):
        return {"type": "string"}
    if isinstance(section, Starters):
        return {"type": "array", "items": {"enum": [*STARTERS]}}
    entry = _of_field(section.serializer)
    if isinstance(section, Connections):
        entry["allOf"] = [_of_kind(*pair) for pair in connections.CONFIGS.items()]
    if isinstance(section, Channels):
        entry["allOf"] = [_of_kind(Channel.Kind.SLACK, SlackChannel)]
    return {"type": "array", "items": entry} if isinstance(section, ListSection) else entry


def _of_field(field: Field) -> Schema:
    found: Schema
    if isinstance(field, serializers.Serializer):
        found = {
            "type": "object",
            "properties": {name: _of_field(each) for name, each in field.fields.items()},
            "required": [name for name, each in field.fields.items() if each.required],
            "additionalProperties": False,
        }
    elif isinstance(field, serializers.ListField | serializers.ListSerializer):
        assert field.child
        found = {"type": "array", "items": _of_field(field.child)}
    elif isinstance(field, serializers.ChoiceField):
        found = {"enum": [*map(str, field.choices), *[""] * field.allow_blank]}
    else:
        found = {"type": next((t for kind, t in _TYPES if isinstance(field, kind)), "string")}
    if field.allow_null:
        found = {"anyOf": [found, {"type": "null"}]}
    return found | ({"description": str(field.help_text)} if field.help_text else {})


def _of_kind(kind: str, model: type[Config]) -> Schema:
    """Nothing is required, since a stored value stays, and each value may be a reference."""
    reference = {"type": "string", "pattern": references.REFERENCE.pattern}
    properties = {
        name: {"anyOf": [each, reference], "description": each.get("description", "")}
        for name, each in model.model_json_schema()["properties"].items()
    }
    config = {"properties": properties, "additionalProperties": False}
    return {
        "if": {"properties": {"kind": {"const": str(kind)}}},
        "then": {"properties": {"config": config}},
    }
