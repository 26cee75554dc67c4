from typing import Any

from django.db import transaction
from django.db.models import QuerySet, prefetch_related_objects
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import ModelSerializer
from sessions_app.api.files import FileSerializer
from sessions_app.api.parsers import JSONParser
from sessions_app.api.runs import RunSerializer
from sessions_app.api.views import RESPONDER, WorkspaceMixin, page_of, routes
from sessions_app.conversations import chat
from sessions_app.errors import Forbidden
from sessions_app.models import Message, Session, User
from sessions_app.runs import lifecycle
from sessions_app.workspaces import access


class MessageSerializer(ModelSerializer):
    metadata = serializers.DictField()
    author = serializers.StringRelatedField[User](allow_null=True, help_text="Who typed it.")

    class Meta:
        model = Message
        fields = ["id", "role", "author", "content", "is_display", "metadata", "created_at"]


class SessionSerializer(ModelSerializer):
    user = serializers.CharField(source="workspace.name", help_text="Its workspace's name.")
    session_metadata = serializers.DictField()

    class Meta:
        model = Session
        fields = [
            "id",
            "user",
            "name",
            "title",
            "profile_id",
            "special",
            "session_metadata",
            "created_at",
            "last_active",
        ]


class SessionDetailSerializer(SessionSerializer):
    sources = serializers.ListField(
        child=serializers.CharField(), help_text="Whose words it holds."
    )
    files = FileSerializer(many=True, help_text="Those that its agent can read.")
    run = serializers.SerializerMethodField(help_text="The latest run.")
    messages = serializers.SerializerMethodField(help_text="The displayed turns, oldest first.")
    # A serializer has an attribute of this name, but its metaclass moves fields out of the way.
    context = MessageSerializer(  # type: ignore[assignment]
        source="messages", many=True, help_text="Every turn, the hidden ones too."
    )

    class Meta(SessionSerializer.Meta):
        fields = [
            *SessionSerializer.Meta.fields,
            "sources",
            "summary",
            "files",
            "run",
            "messages",
            "context",
        ]

    @extend_schema_field(RunSerializer(allow_null=True))
    def get_run(self, session: Session) -> Any:
        latest = session.runs.order_by("id").last()
        return RunSerializer(latest).data if latest else None

    @extend_schema_field(MessageSerializer(many=True))
    def get_messages(self, session: Session) -> Any:
        return MessageSerializer(
            [m for m in session.messages.all() if m.is_display], many=True
        ).data


class SessionFields(serializers.Serializer[Any]):
    name = serializers.CharField(required=False, allow_blank=True, max_length=Session.NAME_LENGTH)
    profile_id = serializers.CharField(required=False, help_text="At first, `assistant`.")


class SessionQuery(serializers.Serializer[Any]):
    special = serializers.BooleanField(
        required=False, help_text="Only service sessions, or only chats. Omit it for both."
    )
    all = serializers.BooleanField(default=False, help_text="Everyone's sessions. Admins only.")


class NewMessage(serializers.Serializer[Any]):
    content = serializers.CharField(help_text=f"Up to {chat.MAX_MESSAGE_LENGTH:,} characters.")


class NewMessageWithFiles(serializers.Serializer[Any]):
    content = serializers.CharField(required=False, allow_blank=True)
    files = serializers.ListField(
        source="attached", child=serializers.FileField(allow_empty_file=True), allow_empty=False
    )


class StoppedSerializer(serializers.Serializer[Any]):
    stopped = serializers.BooleanField(help_text="False if no run was active.")


class Sessions(WorkspaceMixin, GenericViewSet[Session]):
    open_to = dict.fromkeys(["create", "partial_update", "messages", "stop"], RESPONDER)
    serializer_class: type[ModelSerializer] = SessionSerializer
    ordering = "-last_active"

    def get_queryset(self) -> QuerySet[Session]:
        return self.workspace.sessions.all()

    @extend_schema(summary="List sessions, the latest active first", parameters=[SessionQuery])
    def list(self, request: Request) -> Response:
        query = self.read_query(SessionQuery)
        sessions = self.get_queryset()
        if query.pop("all"):
            if not self.user.is_admin:
                raise Forbidden("Only admins can list everyone's sessions.", code="admin_only")
            access.require_whole_account(self.token)
            sessions = Session.objects.select_related("workspace")
        return page_of(self, sessions.filter(**query))

    @extend_schema(
        summary="Start a chat", request=SessionFields, responses={201: SessionDetailSerializer}
    )
    def create(self, request: Request) -> Response:
        session = chat.create(workspace=self.workspace, **self.read_body(SessionFields))
        return Response(SessionDetailSerializer(session).data, 201)

    @extend_schema(summary="Read a session and its transcript", responses=SessionDetailSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        session = self.get_object()
        prefetch_related_objects([session], "messages__author")
        return Response(SessionDetailSerializer(session).data)

    @extend_schema(summary="Rename a session, or switch its profile", request=SessionFields)
    def partial_update(self, request: Request, pk: str) -> Response:
        session, fields = self.get_object(), self.read_body(SessionFields)
        with transaction.atomic():
            if "profile_id" in fields:
                chat.set_profile(session=session, profile_id=fields["profile_id"])
            if "name" in fields:
                chat.rename(session=session, name=fields["name"])
        return Response(SessionSerializer(session).data)

    @extend_schema(summary="Stop a session's run, and delete the session")
    def destroy(self, request: Request, pk: str) -> Response:
        chat.delete(session=self.get_object())
        return Response(status=204)

    @extend_schema(
        summary="Send a message, with files if it is a multipart form",
        request={"application/json": NewMessage, "multipart/form-data": NewMessageWithFiles},
        responses={202: MessageSerializer},
    )
    @action(detail=True, methods=["post"], parser_classes=[JSONParser, MultiPartParser])
    def messages(self, request: Request, pk: str) -> Response:
        """The answer comes on the session's WebSocket. 409 while a run is active."""
        session, shape = self.get_object(), NewMessageWithFiles if request.FILES else NewMessage
        message = chat.send(session=session, by=self.user, **self.read_body(shape))
        return Response(MessageSerializer(message).data, 202)

    @extend_schema(
        summary="List a session's turns, the hidden ones too",
        responses=MessageSerializer(many=True),
    )
    @messages.mapping.get
    def list_messages(self, request: Request, pk: str) -> Response:
        self.serializer_class, self.ordering = MessageSerializer, "-pk"
        return page_of(self, self.get_object().messages.select_related("author"))

    @extend_schema(summary="Stop the active run", request=None, responses=StoppedSerializer)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, pk: str) -> Response:
        return Response({"stopped": lifecycle.stop(session=self.get_object())})


urlpatterns = routes("sessions", Sessions, "api-sessions")
