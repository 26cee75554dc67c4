from collections.abc import Iterable

from django.db.models import QuerySet
from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.errors import ErrorSerializer
from sessions_app.api.fields import ModelSerializer
from sessions_app.api.views import WorkspaceMixin, routes
from sessions_app.files import downloads
from sessions_app.models import File


class FileSerializer(ModelSerializer):
    class Meta:
        model = File
        fields = ["id", "name", "media_type", "size", "problem", "transcript"]


class WhateverIsAccepted(DefaultContentNegotiation):
    """A client may ask for the file's own type. Only an error is rendered, and always as JSON."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


class Files(WorkspaceMixin, GenericViewSet[File]):
    content_negotiation_class = WhateverIsAccepted

    def get_queryset(self) -> QuerySet[File]:
        return File.objects.of(self.workspace)

    @extend_schema(
        summary="Download a file",
        responses={
            (200, "application/octet-stream"): OpenApiTypes.BINARY,
            409: OpenApiResponse(ErrorSerializer, "Its bytes were not kept. The detail says why."),
        },
    )
    def retrieve(self, request: Request, pk: str) -> FileResponse:
        return downloads.response(request._request, self.get_object())


urlpatterns = routes("files", Files, "api-files")
