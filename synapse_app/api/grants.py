from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import ModelSerializer
from sessions_app.api.views import WorkspaceMixin, page_of, routes
from sessions_app.consent import approvals
from sessions_app.models import Grant
from synapse_app.preferences import permissions


class GrantSerializer(ModelSerializer):
    every_call = serializers.SerializerMethodField(
        help_text="Asking is off for the whole tool, not only for the calls in `summary`."
    )

    class Meta:
        model = Grant
        fields = ["id", "tool", "every_call", "summary", "created_at"]

    def get_every_call(self, grant: Grant) -> bool:
        return not grant.scope_digest


class NewGrant(serializers.Serializer[Any]):
    tool = serializers.SlugField(max_length=64, help_text="As an approval's `tool` names it.")


class Grants(WorkspaceMixin, GenericViewSet[Grant]):
    serializer_class = GrantSerializer

    def get_queryset(self) -> QuerySet[Grant]:
        return self.workspace.grants.all()

    @extend_schema(summary="List what runs without asking")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset())

    @extend_schema(summary="Switch asking off for a tool", request=NewGrant)
    def create(self, request: Request) -> Response:
        grant = permissions.stop_asking(
            workspace=self.workspace, by=self.user, **self.read_body(NewGrant)
        )
        return Response(GrantSerializer(grant).data, 201)

    @extend_schema(summary="Revoke a grant, so that the tool asks again")
    def destroy(self, request: Request, pk: str) -> Response:
        approvals.revoke(grant=self.get_object())
        return Response(status=204)


urlpatterns = routes("grants", Grants, "api-grants")
