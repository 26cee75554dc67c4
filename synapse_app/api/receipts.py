"""How a delivery is shown: briefly in a list, and with all that became of it."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from sessions_app.api.fields import ModelSerializer
from sessions_app.api.notifications import NotificationSerializer
from sessions_app.api.runs import RunSerializer
from sessions_app.models import PushMessage
from synapse_app.models import Attempt, Delivery, OutboxEvent, Receipt

EVENT = ["id", "target_id", "event_id", "event_type", "created_at", "attempt"]
OUTCOME = ["status", "reason", "detail", "profile_id", "session_key", "session_id", "ended_at"]


class PushOutcomeSerializer(ModelSerializer):
    class Meta:
        model = PushMessage
        fields = ["status", "detail"]


class SentNotificationSerializer(NotificationSerializer):
    pushes = PushOutcomeSerializer(many=True, help_text="One for each device.")

    class Meta(NotificationSerializer.Meta):
        fields = [*NotificationSerializer.Meta.fields, "pushes"]


class HubEventSerializer(ModelSerializer):
    class Meta:
        model = OutboxEvent
        fields = ["subject", "action", "priority", "dedup_key", "status", "detail"]


class ReceiptSerializer(ModelSerializer):
    session_id = serializers.UUIDField(allow_null=True)
    downgraded = serializers.BooleanField(help_text="The requested profile was not allowed.")
    dispatcher_usage = serializers.DictField(
        allow_null=True, help_text="Model, tokens, cost and seconds."
    )
    run = RunSerializer(allow_null=True)
    notifications = serializers.SerializerMethodField()
    hub_events = serializers.SerializerMethodField()

    class Meta:
        fields = [
            *OUTCOME,
            "started_at",
            "routed_at",
            "rule",
            "understood",
            "task",
            "requested_profile_id",
            "downgraded",
            "continued",
            "instructions_version",
            "dispatcher_instructions_version",
            "dispatcher_usage",
            "run",
            "notifications",
            "hub_events",
        ]

    # A rule sends with no run, so the receipt itself points at what it sent.

    @extend_schema_field(SentNotificationSerializer(many=True))
    def get_notifications(self, receipt: Receipt) -> Any:
        of_run = receipt.run.notifications.order_by("id") if receipt.run else []
        sent = [receipt.notification] if receipt.notification else of_run
        return SentNotificationSerializer(sent, many=True).data

    @extend_schema_field(HubEventSerializer(many=True))
    def get_hub_events(self, receipt: Receipt) -> Any:
        of_run = receipt.run.outbox_events.order_by("id") if receipt.run else []
        sent = [receipt.outbox_event] if receipt.outbox_event else of_run
        return HubEventSerializer(sent, many=True).data


class AttemptSerializer(ReceiptSerializer):
    class Meta:
        model = Attempt
        fields = ["number", *ReceiptSerializer.Meta.fields]


class DeliverySerializer(ModelSerializer):
    target_id = serializers.UUIDField()
    session_id = serializers.UUIDField(allow_null=True)

    class Meta:
        model = Delivery
        fields = [*EVENT, *OUTCOME]


class DeliveryDetailSerializer(ReceiptSerializer):
    target_id = serializers.UUIDField()
    envelope = serializers.DictField()
    earlier_attempts = AttemptSerializer(many=True, help_text="Oldest first.")

    class Meta:
        model = Delivery
        fields = [
            *EVENT,
            "natural_key",
            *ReceiptSerializer.Meta.fields,
            "earlier_attempts",
            "envelope",
        ]
