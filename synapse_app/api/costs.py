from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.views import WorkspaceMixin
from synapse_app.limits import costs


class CostQuery(serializers.Serializer[Any]):
    days = serializers.IntegerField(
        min_value=1,
        max_value=costs.MOST_DAYS,
        default=costs.DEFAULT_DAYS,
        help_text="The length of the period, which ends with today.",
    )


class AmountSerializer(serializers.Serializer[Any]):
    cost = serializers.FloatField(
        allow_null=True, help_text="US dollars. Null if any of the tokens have no price."
    )
    known_cost = serializers.FloatField(help_text="US dollars, of the tokens that have a price.")
    tokens = serializers.IntegerField()
    unpriced_tokens = serializers.IntegerField(help_text="Of models with no known price.")


class DayCostSerializer(serializers.Serializer[Any]):
    day = serializers.DateField()
    spent = AmountSerializer(source="amount")


class TargetCostSerializer(serializers.Serializer[Any]):
    target_id = serializers.UUIDField()
    name = serializers.CharField()
    spent = AmountSerializer(source="amount")


class RuleCostSerializer(serializers.Serializer[Any]):
    rule = serializers.CharField(
        source="name", help_text="As receipts name it. Empty is the dispatcher."
    )
    spent = AmountSerializer(source="amount")


class CostsSerializer(serializers.Serializer[Any]):
    since = serializers.DateField()
    total = AmountSerializer(help_text="Of all model calls, chats too.")
    days = DayCostSerializer(many=True, help_text="The latest first, without those with no call.")
    targets = TargetCostSerializer(many=True, help_text="The dearest first.")
    rules = RuleCostSerializer(many=True, help_text="The same calls, by what routed the event.")
    other = AmountSerializer(help_text="Chats, backtests, tests, and older or deleted events.")


class Costs(WorkspaceMixin):
    serializer_class = CostsSerializer

    @extend_schema(summary="Read the cost by day, target and rule", parameters=[CostQuery])
    def get(self, request: Request) -> Response:
        report = costs.report(self.workspace, **self.read_query(CostQuery))
        return Response(CostsSerializer(report).data)


urlpatterns = [path("synapse-costs", Costs.as_view(), name="api-costs")]
