from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from sessions_app.api.fields import IdField, ModelSerializer
from sessions_app.api.pagination import InOrder
from sessions_app.api.views import Collection, page_of, routes
from synapse_app.models import Rule
from synapse_app.reviews import offered_rules
from synapse_app.routing import rulebook


class RuleSerializer(ModelSerializer):
    also_accepts = ("evidence",)  # of a suggested rule

    target_id = serializers.UUIDField(required=False, allow_null=True, help_text="Null is any.")
    position = serializers.IntegerField(
        min_value=0,
        required=False,
        help_text="From 0. The other rules move to make room. A new rule goes last without it.",
    )

    class Meta:
        model = Rule
        fields = ["id", "position", *rulebook.FIELDS]


class TrialSerializer(serializers.Serializer[Any]):
    events = serializers.IntegerField(help_text="The recent events that the rule was tried on.")
    changed_ids = serializers.ListField(
        child=IdField(), help_text="Those that it would have routed otherwise."
    )


class EvidenceSerializer(serializers.Serializer[Any]):
    target_id = serializers.UUIDField(source="target.pk", help_text="Most of the events came here.")
    events = serializers.IntegerField(help_text="Those of its kind that the dispatcher routed.")
    answers = serializers.IntegerField(help_text="How many of your pins agree on it.")
    backtest = TrialSerializer()
    since = serializers.DateTimeField(help_text="When the first of them arrived.")
    tokens = serializers.IntegerField(help_text="What the rule would have saved on them.")
    cost = serializers.FloatField(allow_null=True, help_text="The same in US dollars, if known.")
    delivery_ids = serializers.ListField(child=IdField(), help_text="The latest twenty of them.")


class SuggestedRuleSerializer(ModelSerializer):
    target_id = serializers.UUIDField(allow_null=True)
    evidence = EvidenceSerializer()

    class Meta:
        model = Rule
        fields = [*rulebook.FIELDS, "evidence"]


@extend_schema(tags=["rules"])
@extend_schema_view(
    list=extend_schema(summary="List the rules, in the order in which they are tried"),
    create=extend_schema(summary="Add a rule"),
    retrieve=extend_schema(summary="Read a rule"),
    partial_update=extend_schema(summary="Change or move a rule"),
    destroy=extend_schema(summary="Delete a rule"),
)
class RuleViewSet(Collection[Rule]):
    """Rules decide on an event before the dispatcher is asked. The first match wins."""

    serializer_class = RuleSerializer
    ordering = "position"

    def get_queryset(self) -> QuerySet[Rule]:
        return Rule.objects.of(self.workspace)

    def perform_create(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = rulebook.create(workspace=self.workspace, **serializer.validated_data)

    def perform_update(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = rulebook.update(rule=self.get_object(), **serializer.validated_data)

    def perform_destroy(self, instance: Rule) -> None:
        rulebook.delete(rule=instance)

    @extend_schema(
        summary="List rules that would do what you or the dispatcher keep deciding",
        description="None is saved. To adopt one, post it to `/synapse-rules`.",
        responses=SuggestedRuleSerializer(many=True),
    )
    @action(detail=False, serializer_class=SuggestedRuleSerializer, pagination_class=InOrder)
    def suggestions(self, request: Request) -> Response:
        found = offered_rules.with_suggested(self.workspace)
        return page_of(self, [rulebook.as_data(s.rule) | {"evidence": s} for s in found])


urlpatterns = routes("synapse-rules", RuleViewSet, "api-rule")
