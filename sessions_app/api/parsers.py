"""Reads a request's body and its query string."""

from collections.abc import Mapping
from typing import IO, Any

from rest_framework import parsers, serializers
from rest_framework.exceptions import ParseError
from rest_framework.request import Request

from agents.text import TooDeep, parse_json


class JSONParser(parsers.JSONParser):
    """Reads a body as the gateway reads an event, so that either database can store it."""

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        try:
            value = parse_json(stream.read())
        except TooDeep as error:
            raise ParseError(f"The {error}.") from None
        except ValueError as error:
            raise ParseError(f"The body is not JSON: {error}.") from None
        if not isinstance(value, dict):
            raise ParseError("The body is not a JSON object.")
        return value


def read_query(request: Request, shape: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    """The valid query parameters. A blank one counts as not given."""
    given = {name.strip().lower(): value.strip() for name, value in request.GET.dict().items()}
    query = shape(data={name: value for name, value in given.items() if value})
    query.is_valid(raise_exception=True)
    return query.validated_data
