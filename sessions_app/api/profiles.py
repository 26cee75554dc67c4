from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app import catalogue
from sessions_app.api.views import OwnerMixin


class ProfileSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = serializers.CharField()
    description = serializers.CharField()
    tools = serializers.ListField(child=serializers.CharField())
    admin_only = serializers.BooleanField()


class ProfileListSerializer(serializers.Serializer[Any]):
    results = ProfileSerializer(many=True)
    next = serializers.CharField(allow_null=True, help_text="Null: they all come in one page.")


class Profiles(OwnerMixin):
    @extend_schema(
        operation_id="profiles_list",
        summary="List the profiles that this account may use",
        responses=ProfileListSerializer,
    )
    def get(self, request: Request) -> Response:
        page = {"results": catalogue.reachable(self.user), "next": None}
        return Response(ProfileListSerializer(page).data)


urlpatterns = [path("profiles", Profiles.as_view(), name="api-profiles")]
