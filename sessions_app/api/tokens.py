"""/tokens"""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.accounts import accounts
from sessions_app.api.fields import ChoiceField, ModelSerializer
from sessions_app.api.views import PersonMixin, page_of, routes
from sessions_app.models import ApiToken, Workspace
from sessions_app.workspaces import access


class TokenSerializer(ModelSerializer):
    scopes = serializers.ListField(child=ChoiceField(ApiToken.Scope.values))
    workspace = serializers.SlugRelatedField[Workspace](
        "slug", source="only_in", read_only=True, allow_null=True, help_text="Null is all of yours."
    )

    class Meta:
        model = ApiToken
        fields = [
            "id",
            "name",
            "prefix",
            "scopes",
            "workspace",
            "created_at",
            "expires_at",
            "last_used_at",
        ]
        extra_kwargs = {name: {"allow_null": True} for name in ("expires_at", "last_used_at")}


class TokenWithSecretSerializer(TokenSerializer):
    token = serializers.SerializerMethodField(help_text="It is never shown again.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]

    def get_token(self, token: ApiToken) -> str:
        return self.context["secret"]


class NewToken(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=100, required=False, allow_blank=True)
    scopes = serializers.ListField(
        child=ChoiceField(ApiToken.Scope.values), min_length=1, default=[ApiToken.Scope.READ.value]
    )
    days = serializers.IntegerField(
        min_value=1,
        max_value=accounts.MAX_TOKEN_DAYS,
        required=False,
        allow_null=True,
        help_text="Until it expires. It never outlasts the token that makes it.",
    )
    workspace = serializers.CharField(
        required=False, allow_null=True, help_text="The slug of the only one in which it works."
    )


@extend_schema(tags=["tokens"])
class Tokens(PersonMixin, GenericViewSet[ApiToken]):
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[ApiToken]:
        return self.user.api_tokens.select_related("only_in")

    @extend_schema(summary="List your API tokens")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset())

    @extend_schema(
        summary="Make an API token", request=NewToken, responses={201: TokenWithSecretSerializer}
    )
    def create(self, request: Request) -> Response:
        """A token can pass on only the scopes that it has."""
        fields = self.read_body(NewToken)
        if slug := fields.pop("workspace", None):
            fields["only_in"] = access.enter(self.user, slug).workspace
        token, secret = accounts.issue_token(user=self.user, maker=self.token, **fields)
        shown = TokenWithSecretSerializer(token, context={"secret": secret}).data
        return Response(shown, 201, headers={"Cache-Control": "no-store"})

    @extend_schema(summary="Read an API token, without its secret")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(TokenSerializer(self.get_object()).data)

    @extend_schema(summary="Revoke an API token")
    def destroy(self, request: Request, pk: str) -> Response:
        accounts.revoke_token(token=self.get_object())
        return Response(status=204)


urlpatterns = routes("tokens", Tokens, "api-tokens")
