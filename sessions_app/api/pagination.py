"""DRF's paging, with navi's answer and a 400 for a `limit` or `cursor` that cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import pagination, serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.parsers import read_query

DEFAULT_LIMIT = 50
MAX_LIMIT = 500


class PageQuery(serializers.Serializer[Any]):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=DEFAULT_LIMIT)
    cursor = serializers.CharField(required=False, help_text="Set by the `next` of a page.")


class ResultsAndNext:
    def get_paginated_response(self: Any, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {
                "results": schema,
                "next": {"type": "string", "nullable": True, "description": "The next page's URL."},
            },
        }


class NewestFirst(ResultsAndNext, pagination.CursorPagination):
    """A view whose rows are not in the order of their ids names one field as its `ordering`."""

    # Rows that tie are skipped by count, and DRF would repeat a page after the first 1,000.
    offset_cutoff = 10**9

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        with _reading_cursor():
            return super().paginate_queryset(queryset, request, view)

    def get_page_size(self, request: Request) -> int:
        return int(read_query(request, PageQuery)["limit"])

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        ordering = getattr(view, "ordering", "-pk")
        return ordering, "-pk" if ordering.startswith("-") else "pk"


class InOrder(ResultsAndNext, pagination.LimitOffsetPagination):
    """For a short list that is not in the database."""

    offset_query_param = "cursor"

    def get_limit(self, request: Request) -> int:
        return int(read_query(request, PageQuery)["limit"])

    def get_offset(self, request: Request) -> int:
        with _reading_cursor():
            return abs(int(read_query(request, PageQuery).get("cursor", 0)))


def window_of(request: Request) -> tuple[int | None, int]:
    """For a list in the order of its ids: the id that this page starts below, and the rows read."""
    pages = NewestFirst()
    with _reading_cursor():
        cursor = pages.decode_cursor(request)
        before = min(abs(int(cursor.position)), 2**62) if cursor and cursor.position else None
    return before, pages.get_page_size(request) + 1


@contextmanager
def _reading_cursor() -> Iterator[None]:
    """A made-up cursor may fail only once its position is compared with a column."""
    try:
        yield
    except (NotFound, ValidationError, ValueError, OverflowError):
        raise serializers.ValidationError({"cursor": ["It is not one of this list's."]}) from None
