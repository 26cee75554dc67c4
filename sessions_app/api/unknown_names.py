"""Refuses a field or a query parameter that a route does not have.

DRF would ignore it, and a misspelt condition would then make a rule that matches everything.
A route's names are those that it declares for the OpenAPI schema.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.plumbing import force_instance
from rest_framework.request import Request
from rest_framework.serializers import ListSerializer, Serializer, ValidationError
from rest_framework.settings import api_settings

from agents.text import clip, name_the_nearest

MOST_REPORTED = 10

Names = dict[str, "Names | None"]
"""An object's fields. One that holds objects has their fields in turn."""


@dataclass(frozen=True)
class Route:
    parameters: list[str]
    fields: Names
    ignored: Collection[str]
    """What a GET shows and no request can change. It may be sent back."""


def refuse(request: Request) -> None:
    assert request.resolver_match and request.method
    method = "GET" if request.method == "HEAD" else request.method
    route = _route(request.resolver_match.func, method)
    is_json = bool(request.parsers) and request.content_type.startswith("application/json")
    has_body = method != "GET" and is_json
    problems = chain(
        _in_query(request, route.parameters),
        _in_body(request.data if has_body else {}, route.fields, route.ignored),
    )
    if errors := {clip(name, 100): [text] for name, text in islice(problems, MOST_REPORTED)}:
        raise ValidationError(errors)


def _in_query(request: Request, known: list[str]) -> Iterator[tuple[str, str]]:
    for given, values in request.GET.lists():
        name, distinct = given.strip().lower(), {value.strip() for value in values} - {""}
        if distinct and name not in (*known, api_settings.URL_FORMAT_OVERRIDE):
            yield given, f"There is no such parameter. {name_the_nearest(name, known)}"
        elif len(distinct) > 1:
            yield given, "Give it only one value."


def _in_body(
    value: Any, known: Names, ignored: Collection[str] = (), path: str = ""
) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _in_body(item, known, path=f"{path}{index}.")
    elif isinstance(value, dict):
        for name, inner in value.items():
            if name not in known and name not in ignored:
                yield path + name, f"There is no such field. {name_the_nearest(name, known)}"
            elif inner_names := known.get(name):
                yield from _in_body(inner, inner_names, path=f"{path}{name}.")


@cache
def _route(callback: Callable[..., Any], method: str) -> Route:
    generator = SchemaGenerator()  # A view's schema lives only as long as this does.

    def declared_for(verb: str) -> Any:
        schema = generator.create_view(callback, verb).schema
        schema.method, schema.path, schema.path_regex = verb, "", ""
        return schema

    declared = declared_for(method)
    parameters = [name for each in declared.get_override_parameters() for name in _names(each)]
    body = None if method in ("GET", "DELETE") else declared.get_request_serializer()
    body = body.get("application/json") if isinstance(body, dict) else body
    fields = _names(body)
    if method in ("PUT", "PATCH"):
        return Route(parameters, fields, _answered(declared_for("GET")))
    # An action's answer does not count: its `status`, if sent, would seem to be set.
    creates = getattr(declared.view, "action", "") == "create"
    return Route(parameters, fields, _answered(declared) if creates else ())


def _answered(schema: Any) -> set[str]:
    answers = schema.get_response_serializers()
    shapes = answers.values() if isinstance(answers, dict) else [answers]
    return {name for shape in shapes for name in _names(shape)}


def _names(shape: Any) -> Names:
    """A serializer's `also_accepts` names what its usual senders add, and navi has no use for."""
    shape = force_instance(shape)
    if isinstance(shape, ListSerializer):
        shape = shape.child
    if not isinstance(shape, Serializer):
        return {}
    unused = dict.fromkeys(getattr(shape, "also_accepts", ()))
    return unused | {name: _names(field) or None for name, field in shape.fields.items()}
