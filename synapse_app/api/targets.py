from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import ChoiceField, ModelSerializer
from sessions_app.api.views import WorkspaceMixin, page_of, routes
from synapse_app import wire
from synapse_app.inbound import rejected
from synapse_app.models import Poller, RefusedRequest, Target, WhenBusy
from synapse_app.targets import targets

MINUTE = timedelta(minutes=1)
LONGEST_GRACE = timedelta(days=30)


class PollerSerializer(ModelSerializer):
    class Meta:
        model = Poller
        fields = ["worked_at", "problem"]


class TargetSerializer(ModelSerializer):
    scheme = ChoiceField(list(wire.SOURCES))
    polling = PollerSerializer(source="poller", allow_null=True)
    url = serializers.SerializerMethodField(help_text="Where the sender posts.")
    options = serializers.DictField()
    shares_memory = serializers.BooleanField()

    class Meta:
        model = Target
        fields = [
            "id",
            "token_ref",
            "scheme",
            "url",
            "options",
            "is_active",
            "is_bot",
            "is_polled",
            "polling",
            "when_busy",
            "shares_memory",
            "previous_valid_until",
            "created_at",
        ]
        extra_kwargs = {
            "previous_valid_until": {"help_text": "When the secret before a rotation ends."}
        }

    def get_url(self, target: Target) -> str:
        return self.context["request"].build_absolute_uri(target.url)


class TargetWithSecretSerializer(TargetSerializer):
    secret = serializers.CharField(
        required=False, help_text="Only if navi generated it. It is never shown again."
    )

    class Meta(TargetSerializer.Meta):
        fields = [*TargetSerializer.Meta.fields, "secret"]


class TargetFields(serializers.Serializer[Any]):
    token_ref = serializers.CharField(max_length=200, help_text="The target's name.")
    secret = serializers.CharField(
        required=False, allow_blank=True, help_text="Omit it from a new target to get one made."
    )
    scheme = ChoiceField(list(wire.SCHEMES), required=False, help_text="At first, `synapse`.")
    options = serializers.DictField(required=False, help_text="For `bearer` and `hmac`.")
    when_busy = ChoiceField(
        WhenBusy.values,
        required=False,
        allow_blank=True,
        help_text="Empty follows the user's setting. A chat's target starts with `queue`.",
    )
    shares_memory = serializers.BooleanField(
        required=False, help_text="The share of `notes` with every chat or thread of this target."
    )
    is_active = serializers.BooleanField(required=False)


class Rotation(serializers.Serializer[Any]):
    secret = serializers.CharField(
        required=False, allow_blank=True, help_text="Omit it to get one made."
    )
    grace_minutes = serializers.IntegerField(
        min_value=0,
        max_value=LONGEST_GRACE // MINUTE,
        default=targets.ROTATION_GRACE // MINUTE,
        help_text="How long the old secret stays valid.",
    )


class RefusedRequestSerializer(ModelSerializer):
    class Meta:
        model = RefusedRequest
        fields = ["id", "cause", "detail", "created_at"]


class Targets(WorkspaceMixin, GenericViewSet[Target]):
    serializer_class = TargetSerializer
    ordering = "-created_at"

    def get_queryset(self) -> QuerySet[Target]:
        return (
            targets.owned_by(self.workspace)
            .select_related("poller")
            .prefetch_related("workspace__shares")
        )

    @extend_schema(summary="List targets")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset())

    @extend_schema(
        summary="Add a target", request=TargetFields, responses={201: TargetWithSecretSerializer}
    )
    def create(self, request: Request) -> Response:
        fields = self.read_body(TargetFields)
        target = targets.create(workspace=self.workspace, **fields)
        return self._show(target, with_secret=not fields.get("secret"), status=201)

    @extend_schema(summary="Read a target")
    def retrieve(self, request: Request, pk: str) -> Response:
        return self._show(self.get_object())

    @extend_schema(summary="Change a target", request=TargetFields)
    def partial_update(self, request: Request, pk: str) -> Response:
        """A new `secret` ends the old one at once. Rotate to have both valid for a while."""
        target = self.get_object()
        targets.update(target=target, **self.read_body(TargetFields, partial=True))
        return self._show(target)

    @extend_schema(summary="Delete a target, and keep its deliveries")
    def destroy(self, request: Request, pk: str) -> Response:
        targets.delete(target=self.get_object())
        return Response(status=204)

    @extend_schema(
        summary="Rotate a target's secret", request=Rotation, responses=TargetWithSecretSerializer
    )
    @action(detail=True, methods=["post"])
    def rotate(self, request: Request, pk: str) -> Response:
        """The old secret is accepted until `previous_valid_until`."""
        target, fields = self.get_object(), self.read_body(Rotation)
        secret = fields.get("secret", "")
        targets.rotate(target=target, secret=secret, grace=fields["grace_minutes"] * MINUTE)
        return self._show(target, with_secret=not secret)

    @extend_schema(
        summary=f"List the last {rejected.KEPT} requests refused at a target's URL, and why",
        responses=RefusedRequestSerializer(many=True),
    )
    @action(detail=True, serializer_class=RefusedRequestSerializer)
    def refusals(self, request: Request, pk: str) -> Response:
        return page_of(self, self.get_object().refusals.all())

    def _show(self, target: Target, *, with_secret: bool = False, status: int = 200) -> Response:
        shape = TargetWithSecretSerializer if with_secret else TargetSerializer
        shown = shape(target, context=self.get_serializer_context()).data
        return Response(shown, status, headers={"Cache-Control": "no-store"})


urlpatterns = routes("synapse-targets", Targets, "api-targets")
