"""How a run is shown, in a session and on a receipt."""

from rest_framework import serializers

from sessions_app.api.fields import ModelSerializer
from sessions_app.models import Run, ToolCall
from sessions_app.models.tries import ModelTry


class ToolCallSerializer(ModelSerializer):
    arguments = serializers.CharField(help_text="As the model wrote them, which may not be JSON.")

    class Meta:
        model = ToolCall
        fields = ["call_id", "name", "arguments", "status", "is_error", "started_at", "ended_at"]


class ModelTrySerializer(serializers.Serializer[ModelTry]):
    number = serializers.IntegerField()
    model = serializers.CharField()
    began_at = serializers.DateTimeField()
    seconds = serializers.FloatField()
    error = serializers.CharField()


class RunSerializer(ModelSerializer):
    failed_tries = ModelTrySerializer(many=True, help_text="The latest 20 failed model calls.")
    problems = serializers.ListField(
        child=serializers.CharField(), help_text="What it had to do without, such as a picture."
    )
    tool_calls = ToolCallSerializer(many=True)

    class Meta:
        model = Run
        fields = [
            "id",
            "status",
            "reason",
            "detail",
            "draft",
            "withheld",
            "unattended",
            "had_errors",
            "problems",
            "model_calls",
            "failed_calls",
            "failed_tries",
            "last_error",
            "tokens",
            "tokens_estimated",
            "cost",
            "unpriced_tokens",
            "seconds_worked",
            "created_at",
            "ended_at",
            "tool_calls",
        ]
