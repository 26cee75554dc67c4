from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.fields import IdField, ModelSerializer
from sessions_app.api.views import WorkspaceMixin, routes
from synapse_app.api.rules import RuleSerializer
from synapse_app.backtests import lifecycle, report
from synapse_app.backtests.outcomes import Action
from synapse_app.models import Backtest
from synapse_app.routing.rulebook import MAX_RULES


class DraftRuleSerializer(RuleSerializer):
    id = IdField(required=False, allow_null=True, help_text="The saved rule that this one changes.")
    position = serializers.IntegerField(
        min_value=0, required=False, help_text="Without it, the rule's place in the list counts."
    )


class DraftSerializer(serializers.Serializer[Any]):
    instructions = serializers.CharField(
        required=False, allow_null=True, allow_blank=True, trim_whitespace=False
    )
    dispatcher_instructions = serializers.CharField(
        required=False, allow_null=True, allow_blank=True, trim_whitespace=False
    )
    rules = DraftRuleSerializer(  # type: ignore[call-arg]  # the stubs lack max_length
        many=True,
        required=False,
        allow_null=True,
        max_length=MAX_RULES,
        help_text="The whole list.",
    )


class NewBacktestSerializer(DraftSerializer):
    limit = serializers.IntegerField(
        min_value=0,
        max_value=lifecycle.MAX_LIMIT,
        default=lifecycle.DEFAULT_LIMIT,
        help_text="How many recent events to try. Pins are tried besides.",
    )
    estimate_only = serializers.BooleanField(
        default=False, help_text="Stop at `estimated`, before any model call, until it is started."
    )
    reason = serializers.CharField(required=False, allow_blank=True)
    instructions_version = IdField(required=False, help_text="The version that was edited.")
    dispatcher_instructions_version = IdField(required=False, help_text="Likewise.")


class SaveDraftSerializer(serializers.Serializer[Any]):
    overwrite = serializers.BooleanField(
        default=False, help_text="Save it even over edits made since the draft."
    )


class OutcomeSerializer(serializers.Serializer[Any]):
    action = serializers.ChoiceField(Action.choices)
    profile_id = serializers.CharField()
    session_key = serializers.CharField()
    rule = serializers.CharField(help_text="The rule that decides, if any.")
    note = serializers.CharField()


class CaseSerializer(serializers.Serializer[Any]):
    delivery_id = serializers.IntegerField(source="case.delivery_id", allow_null=True)
    event_id = serializers.CharField(source="case.event_id")
    event_type = serializers.CharField(source="case.event_type")
    after = OutcomeSerializer(help_text="With the draft.")


class ComparedCaseSerializer(CaseSerializer):
    before = OutcomeSerializer(help_text="With what is saved.")


class ChangeSerializer(ComparedCaseSerializer):
    aspects = serializers.ListField(child=serializers.ChoiceField(report.Aspect.choices))
    leaves = serializers.IntegerField(help_text="Events that no longer share its conversation.")
    joins = serializers.IntegerField(help_text="Events that newly share it.")


class PinResultSerializer(CaseSerializer):
    pin_id = serializers.IntegerField(source="case.pin_id", allow_null=True)
    verdict = serializers.ChoiceField(report.Verdict.choices)
    problem = serializers.CharField()
    failed_before = serializers.BooleanField(help_text="What is saved now breaks the pin.")


class ReportSerializer(serializers.Serializer[Any]):
    compared = serializers.IntegerField(help_text="Recent events that were compared.")
    changes = ChangeSerializer(many=True)
    uncompared = ComparedCaseSerializer(many=True)
    pins = PinResultSerializer(many=True)
    pin_summary = serializers.CharField()
    runs_saved = serializers.IntegerField(
        help_text="By collecting events, beyond what is saved now."
    )


class BacktestSerializer(ModelSerializer):
    approval_id = serializers.IntegerField(read_only=True, allow_null=True)

    class Meta:
        model = Backtest
        fields = read_only_fields = [
            *("id", "status", "detail", "limit", "total", "done"),
            *("estimated_calls", "estimated_tokens", "estimated_cost", "calls", "tokens", "cost"),
            *("approval_id", "created_at", "ended_at", "saved_at"),
        ]


class BacktestDetailSerializer(BacktestSerializer):
    draft = DraftSerializer(read_only=True)
    result = serializers.SerializerMethodField(help_text="Null until it has ended.")

    class Meta(BacktestSerializer.Meta):
        fields = [*BacktestSerializer.Meta.fields, "draft", "result"]

    @extend_schema_field(ReportSerializer(allow_null=True))
    def get_result(self, backtest: Backtest) -> Any:
        return ReportSerializer(report.of(backtest)).data if backtest.has_ended else None


@extend_schema(tags=["backtests"])
@extend_schema_view(
    list=extend_schema(summary="List the backtests"),
    retrieve=extend_schema(summary="Read a backtest's estimate, progress and result"),
)
class BacktestViewSet(WorkspaceMixin, viewsets.ReadOnlyModelViewSet[Backtest]):
    """A backtest tries a draft on stored events, with no run, tool call or notification."""

    def get_serializer_class(self) -> type[BacktestSerializer]:
        return BacktestSerializer if self.action == "list" else BacktestDetailSerializer

    def get_queryset(self) -> QuerySet[Backtest]:
        own = Backtest.objects.of(self.workspace)
        return own.defer(*Backtest.BULKY) if self.action == "list" else own

    @extend_schema(
        summary="Try a draft",
        description="What the body leaves out is tried as it is saved.",
        request=NewBacktestSerializer,
        responses={201: BacktestDetailSerializer},
    )
    def create(self, request: Request) -> Response:
        backtest = lifecycle.create(
            workspace=self.workspace, **self.read_body(NewBacktestSerializer)
        )
        return Response(self.get_serializer(backtest).data, 201)

    @extend_schema(summary="Accept the estimate and start", request=None)
    @action(detail=True, methods=["post"])
    def start(self, request: Request, pk: str) -> Response:
        lifecycle.start(backtest=(backtest := self.get_object()))
        return Response(self.get_serializer(backtest).data)

    @extend_schema(summary="Cancel a backtest", request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        lifecycle.cancel(backtest=(backtest := self.get_object()))
        return Response(self.get_serializer(backtest).data)

    @extend_schema(summary="Put the draft in force", request=SaveDraftSerializer)
    @action(detail=True, methods=["post"])
    def save(self, request: Request, pk: str) -> Response:
        backtest = self.get_object()
        lifecycle.save_draft(backtest=backtest, by=self.user, **self.read_body(SaveDraftSerializer))
        return Response(self.get_serializer(backtest).data)


urlpatterns = routes("synapse-backtests", BacktestViewSet, "api-backtest")
