from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import ChoiceField, IdField, ModelSerializer
from sessions_app.api.pagination import MAX_LIMIT
from sessions_app.api.views import RESPONDER, VIEWER, WorkspaceMixin, page_of, routes
from sessions_app.models import Level, Notification, User
from sessions_app.notifications import inbox
from sessions_app.on_call import acknowledgements


class NotificationSerializer(ModelSerializer):
    session_id = serializers.UUIDField(allow_null=True)
    text = serializers.CharField(help_text="The message without an agent's Markdown.")
    read = serializers.BooleanField(help_text="By you.")
    url = serializers.CharField(help_text="The path of the page that it opens.")
    acknowledged_by = serializers.StringRelatedField[User](allow_null=True, help_text="A username.")

    class Meta:
        model = Notification
        fields = [
            "id",
            "title",
            "message",
            "text",
            "level",
            "session_id",
            "url",
            "read",
            "acknowledged_by",
            "acknowledged_at",
            "resolved_at",
            "created_at",
        ]


class NotificationQuery(serializers.Serializer[Any]):
    read = serializers.BooleanField(required=False)
    level = ChoiceField(Level.values, required=False)


class MarkRead(serializers.Serializer[Any]):
    ids = serializers.ListField(
        child=IdField(), max_length=MAX_LIMIT, required=False, help_text="Omit it for all."
    )
    read = serializers.BooleanField(default=True)


class UnreadSerializer(serializers.Serializer[Any]):
    unread = serializers.IntegerField(help_text="How many are unread now.")


class Notifications(WorkspaceMixin, GenericViewSet[Notification]):
    open_to = {"read": VIEWER, "acknowledge": RESPONDER}
    serializer_class = NotificationSerializer

    def get_queryset(self) -> QuerySet[Notification]:
        return inbox.of(self.membership).select_related("acknowledged_by")

    @extend_schema(summary="List notifications", parameters=[NotificationQuery])
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset().filter(**self.read_query(NotificationQuery)))

    @extend_schema(summary="Read a notification")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(NotificationSerializer(self.get_object()).data)

    @extend_schema(summary="Acknowledge a notification", request=None)
    @action(detail=True, methods=["post"])
    def acknowledge(self, request: Request, pk: str) -> Response:
        """Nobody else is woken for it. 409 if another member has acknowledged it."""
        acknowledgements.acknowledge(notification=self.get_object(), by=self.membership)
        return self.retrieve(request, pk)

    @extend_schema(summary="Mark notifications read", request=MarkRead, responses=UnreadSerializer)
    @action(detail=False, methods=["post"])
    def read(self, request: Request) -> Response:
        inbox.mark_read(membership=self.membership, **self.read_body(MarkRead))
        return Response({"unread": inbox.unread_count(self.membership)})


urlpatterns = routes("notifications", Notifications, "api-notifications")
