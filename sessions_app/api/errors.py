"""Gives every error of the API one shape."""

from collections.abc import Iterator
from typing import Any

import structlog
from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import Http404
from rest_framework import exceptions, serializers
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import exception_handler

from sessions_app.errors import Conflict, Forbidden, Missing, Refusal
from sessions_app.queue.jobs import DATABASE_DOWN

log = structlog.get_logger()


class ErrorSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField(help_text="The cause, for people.")
    code = serializers.CharField(help_text="The cause, for programs.")
    field_errors = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField()),
        required=False,
        help_text="What is wrong with each field or query parameter.",
    )


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    match error:
        case Refusal():
            status = {Conflict: 409, Forbidden: 403, Missing: 404}.get(type(error), 400)
            fields = {error.field: [str(error)]} if error.field else {}
            return _response(status, str(error), error.code, fields)
        case exceptions.ValidationError():
            return _invalid(error)
        case Http404():
            return _response(404, "You have no such object.", "not_found")
        case PermissionDenied():
            return handle(exceptions.PermissionDenied(*error.args), context)
        case RequestDataTooBig():
            limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            return _response(413, f"The body is over the limit of {limit:,} bytes.", "too_large")
    if isinstance(error, DATABASE_DOWN):
        log.error("api.database_down", error=str(error))
        response = _response(503, "The database is down. Try again.", "database_down")
        response["Retry-After"] = "5"
        return response
    if standard := exception_handler(error, context):
        standard.data["code"] = standard.data["detail"].code
    return standard


def _invalid(error: exceptions.ValidationError) -> Response:
    fields: dict[str, list[str]] = {}
    sentences = []
    for path, message in _leaves(error.detail):
        name = ".".join(step for step in path if step != api_settings.NON_FIELD_ERRORS_KEY)
        sentences.append(f"{name}: {message}" if name else message)
        if name:
            fields.setdefault(name, []).append(message)
    return _response(400, " ".join(sentences), "invalid", fields)


def _leaves(detail: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _leaves(inner, (*path, str(name)))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _leaves(inner, path if isinstance(inner, str) else (*path, str(index)))
    else:
        yield path, str(detail)


def _response(
    status: int, detail: str, code: str, fields: dict[str, list[str]] | None = None
) -> Response:
    body: dict[str, Any] = {"detail": detail, "code": code}
    return Response(body | {"field_errors": fields} if fields else body, status)
