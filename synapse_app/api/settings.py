import math

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.accounts import usage
from sessions_app.api.fields import IdField, ModelSerializer
from sessions_app.api.views import WorkspaceMixin
from synapse_app import instructions
from synapse_app.limits import budget
from synapse_app.models import UserSettings
from synapse_app.outbound import hub
from synapse_app.preferences import user_settings

VERSION = "The document's latest version, or 0. Send it back with an edit: a stale one is a 409."
DOCUMENT = {"trim_whitespace": False, "help_text": f"Up to {instructions.MAX_LENGTH:,} characters."}


class SettingsSerializer(ModelSerializer):
    instructions_version = IdField(required=False, help_text=VERSION)
    dispatcher_instructions_version = IdField(required=False, help_text=VERSION)
    reason = serializers.CharField(
        write_only=True,
        required=False,
        allow_blank=True,
        max_length=instructions.MAX_REASON_LENGTH,
        help_text="Why a document changed. It is kept with the new version.",
    )
    time_zone = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=64,
        help_text="Such as Europe/Berlin. Empty is the server's.",
    )
    quiet_hours = serializers.CharField(
        required=False, allow_blank=True, max_length=30, help_text="Your own, such as 22:00-07:00."
    )
    source_ready = serializers.SerializerMethodField(help_text="navi can send events to the hub.")
    tokens_spent_today = serializers.SerializerMethodField(help_text="What the budget counts.")
    tokens_allowed_today = serializers.SerializerMethodField(
        help_text="The budget, after the ceiling and after any top-up by resuming held events."
    )
    cost_today = serializers.SerializerMethodField(
        help_text="The US dollars that the cost budget counts. Null if a model had no price."
    )
    unpriced_tokens_today = serializers.SerializerMethodField(
        help_text="Of `tokens_spent_today`, those of models with no known price."
    )

    class Meta:
        model = UserSettings
        fields = [
            "reactions_enabled",
            "push_target",
            "completion_notify",
            "reaction_session_ttl_minutes",
            "when_busy",
            "time_zone",
            "quiet_hours",
            "instructions",
            "instructions_version",
            "dispatcher_instructions",
            "dispatcher_instructions_version",
            "reason",
            "daily_token_budget",
            "token_ceiling",
            "tokens_spent_today",
            "tokens_allowed_today",
            "daily_cost_budget",
            "cost_today",
            "unpriced_tokens_today",
            "loop_limit_runs",
            "loop_window_minutes",
            "source_ready",
        ]
        extra_kwargs = {
            "instructions": DOCUMENT,
            "dispatcher_instructions": DOCUMENT,
            "token_ceiling": {"read_only": True, "allow_null": True},
        }

    def validate_daily_cost_budget(self, dollars: float | None) -> float | None:
        if dollars is not None and math.isnan(dollars):
            raise serializers.ValidationError("A valid number is required.")
        return dollars

    def get_cost_today(self, settings: UserSettings) -> float | None:
        return budget.cost_of(usage.spent_today(settings.workspace))

    def get_unpriced_tokens_today(self, settings: UserSettings) -> int:
        return usage.spent_today(settings.workspace).unattended_unpriced_tokens

    def get_source_ready(self, settings: UserSettings) -> bool:
        return hub.source_ready()

    def get_tokens_spent_today(self, settings: UserSettings) -> int:
        return usage.spent_today(settings.workspace).unattended_tokens

    def get_tokens_allowed_today(self, settings: UserSettings) -> int:
        return budget.allowance(settings)


class Settings(WorkspaceMixin):
    serializer_class = SettingsSerializer

    @extend_schema(summary="Read the settings and both instruction documents")
    def get(self, request: Request) -> Response:
        return self._show(user_settings.of(self.workspace))

    @extend_schema(summary="Change settings")
    def put(self, request: Request) -> Response:
        """An omitted field stays as it is. A document that changes gets a new version."""
        fields = self.read_body(SettingsSerializer, partial=True)
        changed = user_settings.update(workspace=self.workspace, editor=self.user, **fields)
        return self._show(changed)

    def _show(self, settings: UserSettings) -> Response:
        return Response({**SettingsSerializer(settings).data, "quiet_hours": self.user.quiet_hours})


urlpatterns = [path("synapse-settings", Settings.as_view(), name="api-settings")]
