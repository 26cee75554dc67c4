"""Schedules, expectations, and the events that rules are collecting."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import IdField, ModelSerializer
from sessions_app.api.views import RESPONDER, Collection, WorkspaceMixin, page_of, routes, summaries
from synapse_app.api.receipts import DeliverySerializer
from synapse_app.clock import batches, expectations, schedules, timers
from synapse_app.models import Batch, Expectation, Schedule


@extend_schema_field(OpenApiTypes.DATETIME)
class MomentField(serializers.DateTimeField):
    def to_internal_value(self, value: Any) -> Any:
        """Left as text, since a time with no offset is in the workspace's zone."""
        return str(value).strip() or None


class ScheduleSerializer(ModelSerializer):
    at = MomentField(
        required=False,
        allow_null=True,
        help_text="To fire once. With no offset, it is in your time zone.",
    )
    session_id = serializers.UUIDField(
        read_only=True, allow_null=True, help_text="A follow-up's session, until that is deleted."
    )
    is_follow_up = serializers.BooleanField(read_only=True)
    last_delivery_id = serializers.IntegerField(read_only=True, allow_null=True)

    class Meta:
        model = Schedule
        fields = [
            "id",
            *schedules.FIELDS,
            "next_at",
            "is_follow_up",
            "session_id",
            "last_delivery_id",
            "created_at",
        ]
        extra_kwargs = {"next_at": {"allow_null": True}}


class ExpectationSerializer(ModelSerializer):
    target_id = serializers.UUIDField(required=False, allow_null=True)
    every_seconds = IdField(required=False, allow_null=True, help_text="60 or more.")
    grace_seconds = IdField(required=False)
    due_at = serializers.DateTimeField(
        source="deadline",
        read_only=True,
        allow_null=True,
        help_text="When it is missed, with the grace.",
    )
    last_delivery_id = serializers.IntegerField(read_only=True, allow_null=True)

    class Meta:
        model = Expectation
        fields = [
            "id",
            *expectations.FIELDS,
            "state",
            "due_at",
            "last_seen_at",
            "last_delivery_id",
            "created_at",
        ]
        extra_kwargs = {"last_seen_at": {"allow_null": True}}


class BatchSerializer(ModelSerializer):
    class Meta:
        model = Batch
        fields = ["id", "name", "size", "release_at", "created_at"]


@extend_schema(tags=["clock"])
@summaries("a schedule", "schedules and follow-ups")
class Schedules(Collection[Schedule]):
    """A schedule has either `cron` or `at`. Each firing is a delivery."""

    open_to = {"run": RESPONDER}
    serializer_class = ScheduleSerializer

    def get_queryset(self) -> QuerySet[Schedule]:
        return Schedule.objects.of(self.workspace)

    def perform_create(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = schedules.create(
            workspace=self.workspace, **serializer.validated_data
        )

    def perform_update(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = self.get_object()
        schedules.update(schedule=serializer.instance, **serializer.validated_data)

    def perform_destroy(self, instance: Schedule) -> None:
        timers.delete(timer=instance)

    @extend_schema(summary="Fire a schedule now", request=None, responses={202: DeliverySerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, pk: str) -> Response:
        """409 while its last firing has not ended."""
        return Response(DeliverySerializer(schedules.run_now(schedule=self.get_object())).data, 202)


@extend_schema(tags=["clock"])
@summaries("an expectation", "expectations")
class Expectations(Collection[Expectation]):
    """An event that should keep coming. It has either `every_seconds` or `cron`."""

    serializer_class = ExpectationSerializer

    def get_queryset(self) -> QuerySet[Expectation]:
        return Expectation.objects.of(self.workspace)

    def perform_create(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = expectations.create(
            workspace=self.workspace, **serializer.validated_data
        )

    def perform_update(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = self.get_object()
        expectations.update(expectation=serializer.instance, **serializer.validated_data)

    def perform_destroy(self, instance: Expectation) -> None:
        timers.delete(timer=instance)


@extend_schema(tags=["clock"])
class Batches(WorkspaceMixin, GenericViewSet[Batch]):
    open_to = {"release": RESPONDER}
    serializer_class = BatchSerializer

    def get_queryset(self) -> QuerySet[Batch]:
        return Batch.objects.of(self.workspace)

    @extend_schema(summary="List the bursts and digests that are being collected")
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset().filter(is_open=True))

    @extend_schema(summary="Release collected events now", request=None, responses={204: None})
    @action(detail=True, methods=["post"])
    def release(self, request: Request, pk: str) -> Response:
        batches.release(batch=self.get_object())
        return Response(status=204)


urlpatterns = [
    *routes("synapse-schedules", Schedules, "api-schedules"),
    *routes("synapse-expectations", Expectations, "api-expectations"),
    *routes("synapse-batches", Batches, "api-batches"),
]
