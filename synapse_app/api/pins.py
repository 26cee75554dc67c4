from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiResponse, extend_schema, extend_schema_view
from rest_framework.serializers import BaseSerializer

from sessions_app.api.errors import ErrorSerializer
from sessions_app.api.fields import IdField, ModelSerializer
from sessions_app.api.views import RESPONDER, Collection, routes
from synapse_app.backtests import pins
from synapse_app.models import Delivery, Pin


class PinSerializer(ModelSerializer):
    delivery_id = IdField(
        read_only=True, allow_null=True, help_text="Null once the delivery has been pruned."
    )

    class Meta:
        model = Pin
        read_only_fields = ["event_id", "event_type", "received_at", "created_at"]
        fields = ["id", "delivery_id", *pins.FIELDS, *read_only_fields]


class NewPinSerializer(PinSerializer):
    delivery_id = IdField(help_text="The event to pin. A pin that it already has is replaced.")


@extend_schema(tags=["backtests"])
@extend_schema_view(
    list=extend_schema(summary="List the pins"),
    create=extend_schema(
        summary="Pin the right routing of an event",
        responses={
            201: PinSerializer,
            404: OpenApiResponse(ErrorSerializer, "You have no such delivery."),
        },
    ),
    retrieve=extend_schema(summary="Read a pin"),
    partial_update=extend_schema(summary="Change a pin"),
    destroy=extend_schema(summary="Remove a pin"),
)
class PinViewSet(Collection[Pin]):
    """A pin says how one event should be routed. Every backtest checks it."""

    open_to = dict.fromkeys(["create", "partial_update", "destroy"], RESPONDER)

    def get_serializer_class(self) -> type[PinSerializer]:
        return NewPinSerializer if self.action == "create" else PinSerializer

    def get_queryset(self) -> QuerySet[Pin]:
        return Pin.objects.of(self.workspace).defer("envelope_json")

    def perform_create(self, serializer: BaseSerializer[Any]) -> None:
        fields = dict(serializer.validated_data)
        delivery = get_object_or_404(
            Delivery, workspace=self.workspace, pk=fields.pop("delivery_id")
        )
        serializer.instance = pins.pin(delivery=delivery, by=self.user, **fields)

    def perform_update(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = pins.update(pin=self.get_object(), **serializer.validated_data)

    def perform_destroy(self, instance: Pin) -> None:
        pins.unpin(pin=instance)


urlpatterns = routes("synapse-pins", PinViewSet, "api-pin")
