from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.accounts import scopes
from sessions_app.api.fields import ChoiceField, ModelSerializer
from sessions_app.api.views import RESPONDER, WorkspaceMixin, page_of
from sessions_app.consent import approvals
from sessions_app.models import Approval, User


class ApprovalSerializer(ModelSerializer):
    session_id = serializers.UUIDField(allow_null=True, help_text="Null once it is deleted.")
    arguments = serializers.DictField(help_text="Exactly what runs if it is allowed.")
    discloses = serializers.ListField(
        child=serializers.CharField(), help_text="The sources whose words the call would pass on."
    )
    asked_arguments = serializers.DictField(
        allow_null=True, help_text="The agent's own, if they were edited."
    )
    reason = serializers.CharField(help_text="What the agent said with the call.")
    decided_by = serializers.StringRelatedField[User](allow_null=True, help_text="A username.")
    newer_events = serializers.IntegerField(
        help_text="Events that have come to its conversation since it was asked."
    )

    class Meta:
        model = Approval
        fields = [
            "id",
            "session_id",
            "tool",
            "arguments",
            "asked_arguments",
            "summary",
            "scope",
            "diff",
            "discloses",
            "audience",
            "disclosure",
            "note",
            "reason",
            "comment",
            "is_repeat",
            "newer_events",
            "status",
            "created_at",
            "expires_at",
            "decided_at",
            "decided_by",
            "decided_via",
        ]
        extra_kwargs = {
            "scope": {"help_text": "What `always` covers. Empty is every call of the tool."},
            "diff": {"help_text": "For an edit of instructions, a unified diff."},
        }


class ApprovalQuery(serializers.Serializer[Any]):
    status = ChoiceField(Approval.Status.values, required=False)
    session_id = serializers.UUIDField(required=False)


class Answer(serializers.Serializer[Any]):
    decision = ChoiceField(approvals.Decision.values)
    comment = serializers.CharField(
        required=False, allow_blank=True, help_text="With `deny`, a correction for the model."
    )
    arguments = serializers.DictField(
        required=False,
        help_text="With `allow`: all of the arguments, to run in place of the agent's.",
    )
    fixed = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False),
        required=False,
        help_text="With `always`, for an MCP tool: the arguments that later calls must share.",
    )


class Approvals(WorkspaceMixin, GenericViewSet[Approval]):
    open_to = {"decide": RESPONDER}
    serializer_class = ApprovalSerializer

    def scope_for(self, method: str) -> str:
        return scopes.Scope.APPROVE if method == "POST" else super().scope_for(method)

    def get_queryset(self) -> QuerySet[Approval]:
        return approvals.with_newer_events(
            self.workspace.approvals.select_related("call__message", "decided_by")
        )

    @extend_schema(summary="List approvals", parameters=[ApprovalQuery])
    def list(self, request: Request) -> Response:
        return page_of(self, self.get_queryset().filter(**self.read_query(ApprovalQuery)))

    @extend_schema(summary="Read an approval")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(ApprovalSerializer(self.get_object()).data)

    @extend_schema(operation_id="approvals_decide", summary="Answer an approval", request=Answer)
    def decide(self, request: Request, pk: str) -> Response:
        """`always` also makes a grant or shares. 409 if the approval is no longer pending."""
        approval = self.get_object()
        via = Approval.Via.API
        approvals.decide(approval=approval, by=self.membership, via=via, **self.read_body(Answer))
        return Response(ApprovalSerializer(approval).data)


urlpatterns = [
    path("approvals", Approvals.as_view({"get": "list"}), name="api-approvals-list"),
    path(
        "approvals/<pk>",
        Approvals.as_view({"get": "retrieve", "post": "decide"}),
        name="api-approvals-detail",
    ),
]
