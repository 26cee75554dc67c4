from typing import Any

from django.core import signing
from django.db.models import Q
from rest_framework import serializers
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from sessions_app.api.parsers import read_query

DEFAULT_LIMIT = 50
MAX_LIMIT = 500


class PageQuery(serializers.Serializer[Any]):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=DEFAULT_LIMIT)
    cursor = serializers.CharField(required=False, help_text="Set by the `next` of a page.")


class NewestFirst(BasePagination):
    """A page starts after the last row of the one before, so new rows never shift it.

    A view whose rows are not in the order of their ids names one field as its `ordering`.
    """

    next: str | None = None

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        query = read_query(request, PageQuery)
        ordering = getattr(view, "ordering", "-pk")
        field = ordering.removeprefix("-")
        tie_break, beyond = ("pk", "gt") if field == ordering else ("-pk", "lt")
        if "cursor" in query:
            value, pk = _read_cursor(query["cursor"], request)
            queryset = queryset.filter(
                Q(**{f"{field}__{beyond}": value}) | Q(**{f"pk__{beyond}": pk}),
                **{f"{field}__{beyond}e": value},
            )
        rows = list(queryset.order_by(ordering, tie_break)[: query["limit"] + 1])
        page = rows[: query["limit"]]
        if len(rows) > len(page):
            self.next = _url_after([str(getattr(page[-1], field)), str(page[-1].pk)], request)
        return page

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {
                "results": schema,
                "next": {"type": "string", "nullable": True, "description": "The next page's URL."},
            },
        }


def window_of(request: Request) -> tuple[int | None, int]:
    """For a list in the order of its ids: the id that this page starts below, and the rows read."""
    query = read_query(request, PageQuery)
    before = int(_read_cursor(query["cursor"], request)[1]) if "cursor" in query else None
    return before, query["limit"] + 1


class InOrder(NewestFirst):
    """For a short list that is not in the database."""

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        query = read_query(request, PageQuery)
        start = int(_read_cursor(query["cursor"], request)[0]) if "cursor" in query else 0
        end = start + query["limit"]
        self.next = _url_after([str(end)], request) if end < len(queryset) else None
        return list(queryset[start:end])


def _url_after(place: list[str], request: Request) -> str:
    cursor = signing.Signer(salt=request.path).sign_object(place)
    return replace_query_param(request.build_absolute_uri(), "cursor", cursor)


def _read_cursor(cursor: str, request: Request) -> list[str]:
    try:
        return signing.Signer(salt=request.path).unsign_object(cursor)
    except signing.BadSignature:
        raise serializers.ValidationError({"cursor": ["It is not one of this list's."]}) from None
