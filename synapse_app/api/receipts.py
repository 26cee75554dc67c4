"""How a delivery is shown: briefly in a list, and with all that became of it."""

from rest_framework import serializers

from sessions_app.api.fields import ModelSerializer
from sessions_app.api.files import FileSerializer
from sessions_app.api.notifications import NotificationSerializer
from sessions_app.api.runs import ModelTrySerializer, RunSerializer
from sessions_app.models import OutboxMessage
from synapse_app.models import Attempt, Delivery, OutboxEvent, Review

EVENT = ["id", "target_id", "event_id", "event_type", "title", "created_at", "attempt"]
OUTCOME = ["status", "reason", "detail", "profile_id", "session_key", "session_id", "ended_at"]


class ReviewField(serializers.ChoiceField):
    def __init__(self) -> None:
        super().__init__(
            ["", *Review.Status.values],
            read_only=True,
            help_text="`pending` while navi asks whether it was wanted. Empty if it never has.",
        )

    def get_attribute(self, instance: Delivery) -> str:
        return instance.review.status if hasattr(instance, "review") else ""


class ChannelCopySerializer(ModelSerializer):
    channel_id = serializers.IntegerField(allow_null=True)
    kind = serializers.CharField(
        source="transport", help_text="A channel's kind, or `push` for a device."
    )
    name = serializers.CharField(source="place")

    class Meta:
        model = OutboxMessage
        fields = ["channel_id", "kind", "name", "status", "detail"]


class SentNotificationSerializer(NotificationSerializer):
    read = serializers.BooleanField(source="seen", help_text="By any member.")
    channels = ChannelCopySerializer(
        source="copies_in_order", many=True, help_text="One for each channel and device."
    )

    class Meta(NotificationSerializer.Meta):
        fields = [*NotificationSerializer.Meta.fields, "channels"]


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
    withheld = serializers.ListField(
        source="all_withheld",
        child=serializers.CharField(),
        help_text="What the agent was not handed, and why.",
    )
    failed_tries = ModelTrySerializer(many=True, help_text="Those of the dispatcher.")
    run = RunSerializer(allow_null=True)
    notifications = SentNotificationSerializer(
        source="sent_notifications", many=True, read_only=True
    )
    hub_events = HubEventSerializer(source="sent_hub_events", many=True, read_only=True)

    class Meta:
        fields = [
            *OUTCOME,
            "started_at",
            "routed_at",
            "rule",
            "understood",
            "task",
            "withheld",
            "requested_profile_id",
            "downgraded",
            "continued",
            "instructions_version",
            "dispatcher_instructions_version",
            "dispatcher_usage",
            "failed_tries",
            "run",
            "notifications",
            "hub_events",
        ]


class AttemptSerializer(ReceiptSerializer):
    class Meta:
        model = Attempt
        fields = ["number", *ReceiptSerializer.Meta.fields]


class DeliverySerializer(ModelSerializer):
    target_id = serializers.UUIDField()
    title = serializers.CharField(source="__str__", help_text="What it is, in one line.")
    review = ReviewField()
    session_id = serializers.UUIDField(allow_null=True)

    class Meta:
        model = Delivery
        fields = [*EVENT, *OUTCOME, "review"]


class ListedDeliverySerializer(DeliverySerializer):
    snippet = serializers.CharField(required=False, help_text="With `q`: the text that matched.")

    class Meta(DeliverySerializer.Meta):
        fields = [*DeliverySerializer.Meta.fields, "snippet"]


class DeliveryDetailSerializer(ReceiptSerializer):
    target_id = serializers.UUIDField()
    title = serializers.CharField(source="__str__", help_text="What it is, in one line.")
    files = FileSerializer(many=True)
    files_left_out = serializers.IntegerField(help_text="How many more came than are kept.")
    review = ReviewField()
    envelope = serializers.DictField()
    earlier_attempts = AttemptSerializer(many=True, help_text="Oldest first.")

    class Meta:
        model = Delivery
        fields = [
            *EVENT,
            "natural_key",
            "review",
            *ReceiptSerializer.Meta.fields,
            "earlier_attempts",
            "files",
            "files_left_out",
            "envelope",
        ]
