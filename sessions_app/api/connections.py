"""/connections. Credentials go in and never come out."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from agents.drivers.configs import Config
from sessions_app.api.fields import ChoiceField, ModelSerializer
from sessions_app.api.views import WorkspaceMixin, page_of, routes
from sessions_app.connections import checks, connections, sign_ins
from sessions_app.models import Connection


def _config_schema(*, credentials: bool, whole: bool = False) -> dict[str, Any]:
    def shape(config: type[Config]) -> dict[str, Any]:
        schema = config.model_json_schema()
        for field in schema["properties"].values():
            if choices := field.pop("anyOf", None):  # OpenAPI 3.0 has no type for null
                field |= choices[0] | {"nullable": True}
        if not credentials:
            for name in config.CREDENTIALS:
                del schema["properties"][name]
        if not whole:
            schema.pop("required", None)
        return schema

    return {"anyOf": [shape(config) for config in connections.CONFIGS.values()]}


@extend_schema_field(_config_schema(credentials=True, whole=True))
class NewConfigField(serializers.DictField):
    pass


@extend_schema_field(_config_schema(credentials=True))
class ChangedConfigField(serializers.DictField):
    pass


def profiles_field() -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(max_length=100),
        max_length=100,
        required=False,
        help_text="Ids of the profiles that may use it. At first, all that have a tool for it.",
    )


def private_field() -> serializers.BooleanField:
    return serializers.BooleanField(
        required=False,
        allow_null=True,
        help_text="Nobody outside can read what it is sent, so it may hear anything. At first, "
        "and after a change of destination, only an SSH host is.",
    )


class ConnectionSerializer(ModelSerializer):
    config = serializers.SerializerMethodField(help_text="Empty for all but owners.")
    credentials = serializers.SerializerMethodField(help_text="Which credentials are stored.")
    profiles = serializers.ListField(child=serializers.CharField())
    authorization = serializers.SerializerMethodField(
        help_text="Of its OAuth sign-in: needed, signed_in or expired. Empty if it has none."
    )
    authorization_problem = serializers.SerializerMethodField(
        help_text="Why the sign-in has expired, or cannot be renewed for now."
    )
    redirect_uri = serializers.SerializerMethodField(
        help_text="For a client that you register yourself. Empty if it cannot sign in."
    )

    class Meta:
        model = Connection
        fields = [
            "id",
            "kind",
            "name",
            "config",
            "credentials",
            "profiles",
            "private",
            "authorization",
            "authorization_problem",
            "redirect_uri",
            "created_at",
        ]

    @extend_schema_field(_config_schema(credentials=False))
    def get_config(self, connection: Connection) -> dict[str, Any]:
        # A server's address or a program's arguments can hold a key.
        is_owner = self.context["view"].membership.is_owner
        return connections.config_of(connection).shown() if is_owner else {}

    def get_credentials(self, connection: Connection) -> list[str]:
        return connections.config_of(connection).stored_credentials

    def get_authorization(self, connection: Connection) -> str:
        return sign_ins.status_of(connection)

    def get_authorization_problem(self, connection: Connection) -> str:
        return sign_ins.problem_of(connection)

    def get_redirect_uri(self, connection: Connection) -> str:
        if not sign_ins.is_possible(connection):
            return ""
        here = self.context["request"].build_absolute_uri("/")
        return sign_ins.redirect_uri(connection, opened_at=here)


class NewConnection(serializers.Serializer[Any]):
    kind = ChoiceField(Connection.Kind.choices)
    name = serializers.CharField(max_length=40)
    config = NewConfigField(help_text="The settings and credentials of its kind.")
    profiles = profiles_field()
    private = private_field()


class ConnectionChange(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=40)
    config = ChangedConfigField(
        help_text="What is omitted stays. A new destination needs its credentials given again."
    )
    profiles = profiles_field()
    private = private_field()


class OfferedToolSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    description = serializers.CharField(allow_blank=True)
    safe = serializers.BooleanField(help_text="It is among the connection's `safe_tools`.")
    offered = serializers.BooleanField(help_text="The agent gets it.")
    tokens = serializers.IntegerField(help_text="What it adds to a model call.")
    flaw = serializers.CharField(allow_blank=True, help_text="Why it is left out, if it must be.")


class ConnectionTestSerializer(serializers.Serializer[Any]):
    ok = serializers.BooleanField()
    detail = serializers.CharField()
    tools = OfferedToolSerializer(many=True, help_text="Those of an MCP server.")


class SignInSerializer(serializers.Serializer[Any]):
    url = serializers.CharField(help_text="Open it in a browser within 30 minutes.")


class SignOutSerializer(serializers.Serializer[Any]):
    revoked = serializers.BooleanField(help_text="The service has withdrawn the tokens too.")


class HostKeySerializer(serializers.Serializer[Any]):
    address = serializers.CharField(max_length=255, write_only=True)
    port = serializers.IntegerField(min_value=1, max_value=65535, default=22, write_only=True)
    key = serializers.CharField(read_only=True)
    fingerprint = serializers.CharField(read_only=True)


class Connections(WorkspaceMixin, GenericViewSet[Connection]):
    serializer_class = ConnectionSerializer

    def get_queryset(self) -> QuerySet[Connection]:
        return self.workspace.connections.select_related("authorization")

    @extend_schema(summary="List the bots, hosts and servers that tools act through")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset())

    @extend_schema(
        summary="Add a connection", request=NewConnection, responses={201: ConnectionSerializer}
    )
    def create(self, request: Request) -> Response:
        """A bot added here can only send. To hear it too, use `/telegram-bots`."""
        connection = connections.create(workspace=self.workspace, **self.read_body(NewConnection))
        return Response(self.get_serializer(connection).data, 201)

    @extend_schema(summary="Read a connection, without its credentials")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(summary="Change a connection", request=ConnectionChange)
    def partial_update(self, request: Request, pk: str) -> Response:
        connection = self.get_object()
        connections.update(connection=connection, **self.read_body(ConnectionChange, partial=True))
        return Response(self.get_serializer(connection).data)

    @extend_schema(summary="Delete a connection, with its grants, its shares and a bot's target")
    def destroy(self, request: Request, pk: str) -> Response:
        connections.delete(connection=self.get_object())
        return Response(status=204)

    @extend_schema(summary="Test a connection", request=None, responses=ConnectionTestSerializer)
    @action(["POST"], detail=True)
    def test(self, request: Request, pk: str) -> Response:
        """Reaches the service and changes nothing there. A failure is a 200 with `ok` false."""
        outcome = checks.check(connection=self.get_object())
        return Response(ConnectionTestSerializer(outcome).data)

    @extend_schema(summary="Start an OAuth sign-in", request=None, responses=SignInSerializer)
    @action(["POST"], detail=True)
    def authorize(self, request: Request, pk: str) -> Response:
        """For an HTTP MCP server, or a mailbox with an `oauth_issuer`."""
        here = request.build_absolute_uri("/")
        url = sign_ins.start(connection=self.get_object(), by=self.membership.user, opened_at=here)
        return Response({"url": url})

    @extend_schema(summary="Sign a connection out", responses={200: SignOutSerializer})
    @authorize.mapping.delete
    def sign_out(self, request: Request, pk: str) -> Response:
        return Response({"revoked": sign_ins.sign_out(connection=self.get_object())})


class HostKeys(WorkspaceMixin):
    @extend_schema(
        summary="Fetch the key that an SSH host shows",
        tags=["connections"],
        request=HostKeySerializer,
        responses=HostKeySerializer,
    )
    def post(self, request: Request) -> Response:
        """Compare its fingerprint on the host before you pin it. For admins only."""
        where = self.read_body(HostKeySerializer)
        shown = checks.fetch_host_key(workspace=self.workspace, **where)
        return Response(HostKeySerializer(shown).data)


urlpatterns = [
    *routes("connections", Connections, "api-connections"),
    path("ssh-host-keys", HostKeys.as_view(), name="api-ssh-host-keys"),
]
