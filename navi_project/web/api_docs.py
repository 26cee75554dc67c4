"""The OpenAPI schema and its viewer. They hold nobody's data, so they need no login."""

from functools import cache
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.views.decorators.http import require_safe
from django.views.generic import TemplateView
from drf_spectacular.generators import SchemaGenerator


@cache
def _generated() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


@require_safe
def schema(request: HttpRequest) -> JsonResponse:
    return JsonResponse(_generated())


urlpatterns = [
    path("api/schema", schema, name="api-schema"),
    # drf-spectacular's own page has inline styles, which the Content-Security-Policy forbids.
    path("api/docs", TemplateView.as_view(template_name="api_docs.html"), name="api-docs"),
]
