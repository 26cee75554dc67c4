from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import ModelSerializer
from sessions_app.api.views import WorkspaceMixin, page_of, routes
from sessions_app.models import Share
from sessions_app.trust import shares
from sessions_app.trust.names import Names


class ShareSerializer(ModelSerializer):
    summary = serializers.SerializerMethodField(help_text="The share in plain words.")

    class Meta:
        model = Share
        fields = ["id", "source", "audience", "summary", "created_at"]

    @cached_property
    def _names(self) -> Names:
        return Names(self.context["view"].workspace)

    def get_summary(self, share: Share) -> str:
        return shares.in_words(share, self._names)


class NewShare(serializers.Serializer[Any]):
    source = serializers.CharField(  # type: ignore[assignment]  # Field has a `source` too.
        max_length=500,
        help_text="`members`, `notes`, or `target:` or `connection:` with a name or an id.",
    )
    audience = serializers.CharField(
        max_length=500,
        help_text="`connection:` with a name or an id, `target:` likewise for all of its chats, "
        "one chat such as `chat:tg:42`, or `instructions`.",
    )


class Shares(WorkspaceMixin, GenericViewSet[Share]):
    serializer_class = ShareSerializer

    def get_queryset(self) -> QuerySet[Share]:
        return Share.objects.of(self.workspace)

    @extend_schema(summary="List who may hear whose words without asking")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset())

    @extend_schema(
        summary="Let an audience hear a source", request=NewShare, responses={201: ShareSerializer}
    )
    def create(self, request: Request) -> Response:
        """No share lets one chat or mail thread hear another."""
        share = shares.add(workspace=self.workspace, by=self.user, **self.read_body(NewShare))
        return Response(self.get_serializer(share).data, 201)

    @extend_schema(summary="Read a share")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(summary="Revoke a share, so that its flow asks again")
    def destroy(self, request: Request, pk: str) -> Response:
        shares.revoke(share=self.get_object())
        return Response(status=204)


urlpatterns = routes("shares", Shares, "api-shares")
