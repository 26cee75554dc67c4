from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.pagination import InOrder
from sessions_app.api.views import WorkspaceMixin, page_of
from sessions_app.providers import catalogue


class ProfileSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = serializers.CharField()
    description = serializers.CharField()
    tools = serializers.ListField(child=serializers.CharField())
    admin_only = serializers.BooleanField()


class Profiles(WorkspaceMixin, GenericViewSet[Any]):
    serializer_class = ProfileSerializer
    pagination_class = InOrder

    @extend_schema(summary="List the profiles that this workspace may use")
    def list(self, request: Request) -> Response:
        return page_of(self, catalogue.reachable(self.workspace))


urlpatterns = [path("profiles", Profiles.as_view({"get": "list"}), name="api-profiles")]
