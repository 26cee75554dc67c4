from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import ChoiceField, IdField, ModelSerializer
from sessions_app.api.views import WorkspaceMixin, page_of, routes
from synapse_app import instructions
from synapse_app.models import Doc, InstructionVersion


class VersionSerializer(ModelSerializer):
    class Meta:
        model = InstructionVersion
        fields = ["id", "doc", "content", "edited_by", "editor", "reason", "created_at"]


class VersionQuery(serializers.Serializer[Any]):
    doc = ChoiceField(Doc.values, required=False)


class Restore(serializers.Serializer[Any]):
    based_on = IdField(
        required=False, help_text="The version that you take for the latest: a stale one is a 409."
    )


class Versions(WorkspaceMixin, GenericViewSet[InstructionVersion]):
    serializer_class = VersionSerializer

    def get_queryset(self) -> QuerySet[InstructionVersion]:
        return self.workspace.instruction_versions.all()

    @extend_schema(summary="List versions of the instructions", parameters=[VersionQuery])
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset().filter(**self.read_query(VersionQuery)))

    @extend_schema(summary="Read a version")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(VersionSerializer(self.get_object()).data)

    @extend_schema(
        summary="Restore a version",
        request=Restore,
        responses={
            200: OpenApiResponse(VersionSerializer, "The latest version, which has that text."),
            201: OpenApiResponse(VersionSerializer, "The new version."),
        },
    )
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, pk: str) -> Response:
        old = self.get_object()
        if new := instructions.restore(version=old, editor=self.user, **self.read_body(Restore)):
            return Response(VersionSerializer(new).data, 201)
        latest = self.get_queryset().filter(doc=old.doc).latest("id")
        return Response(VersionSerializer(latest).data)


urlpatterns = routes("synapse-settings/versions", Versions, "api-versions")
