"""Describes in OpenAPI what every route has in common."""

from typing import Any, cast

from drf_spectacular import openapi
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework.serializers import ModelSerializer

from sessions_app.api.errors import ErrorSerializer
from sessions_app.api.pagination import PageQuery
from sessions_app.api.views import WorkspaceMixin
from sessions_app.workspaces import access

ERRORS = {
    "400": "The input is not valid.",
    "401": "No login, or a token that is not valid.",
    "403": "A role or the token's scopes do not allow it, or a browser sent no CSRF token.",
    "404": "You are not a member of the workspace, or it has no such object.",
    "409": "It cannot be done in the state that things are in.",
    "413": "The body is too large.",
    "415": "The body is not sent as `application/json`.",
    "503": "The database is down.",
}


WORKSPACE = OpenApiParameter(
    access.HEADER,
    location=OpenApiParameter.HEADER,
    description="A workspace's slug. Without it: the token's workspace, or else your personal one.",
)


class AutoSchema(openapi.AutoSchema):
    def get_extensions(self) -> dict[str, Any]:
        """The lowest role that may use the route, and the scope that a token needs for it."""
        view = cast(WorkspaceMixin, self.view)
        return {"x-role": view.role_for(self.method), "x-scope": str(view.scope_for(self.method))}

    def get_override_parameters(self) -> list[Any]:
        paging = [PageQuery] if self._is_list_view() and self._get_paginator() else []
        return [WORKSPACE, *paging]

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> dict[str, Any]:
        schema = super()._map_basic_serializer(serializer, direction)
        if direction == "response" and isinstance(serializer, ModelSerializer):
            # A model's field is always in an answer, even if a request may leave it out.
            always = schema["properties"].keys() - serializer._declared_fields.keys()
            schema["required"] = sorted(always.union(schema.get("required", ())))
        return schema

    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        statuses = ["400", "401", "403", "404", "503"]
        if self.method != "GET":
            statuses += ["409", "413", "415"]
        errors = {
            status: self._get_response_for_code(
                OpenApiResponse(ErrorSerializer, ERRORS[status]), status, direction=direction
            )
            for status in statuses
        }
        return dict(sorted((errors | super()._get_response_bodies(direction)).items()))
