"""/audit. It is only read: no route changes or deletes an entry."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from django.utils.dateparse import parse_date
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import ChoiceField, ModelSerializer
from sessions_app.api.views import WorkspaceMixin, page_of
from sessions_app.models import AuditEntry
from sessions_app.workspaces import audit_search
from sessions_app.workspaces.doors import Via


class AuditEntrySerializer(ModelSerializer):
    details = serializers.DictField(help_text="Ids, counts and the names of the changed fields.")

    class Meta:
        model = AuditEntry
        fields = audit_search.COLUMNS


class AuditQuery(serializers.Serializer[Any]):
    actor = serializers.CharField(required=False, max_length=150, help_text="A username.")
    action = serializers.CharField(
        required=False,
        max_length=60,
        help_text="Such as `rule.deleted`, or only `rule`.",
    )
    subject = serializers.CharField(required=False, max_length=300, help_text="The whole subject.")
    q = serializers.CharField(required=False, max_length=300, help_text="A part of the subject.")
    via = ChoiceField([door.value for door in Via], required=False)
    created_at = serializers.DateTimeField(
        required=False, help_text="Exactly this moment. A date alone is that whole day, in UTC."
    )
    since = serializers.DateTimeField(required=False, help_text="From this moment on.")
    until = serializers.DateTimeField(required=False, help_text="Before this moment.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "created_at" in attrs and parse_date(self.initial_data["created_at"].strip()):
            attrs["day"] = attrs.pop("created_at").date()
        return attrs


@extend_schema(tags=["workspaces"], parameters=[AuditQuery])
class Audit(WorkspaceMixin, GenericViewSet[AuditEntry]):
    serializer_class = AuditEntrySerializer

    def get_queryset(self) -> QuerySet[AuditEntry]:
        return self.workspace.audit_entries.all()

    @extend_schema(summary="List who did what")
    def list(self, request: Request) -> Response:
        return page_of(self, self._found())

    @extend_schema(summary="Export who did what", responses={(200, "text/csv"): OpenApiTypes.STR})
    def export(self, request: Request) -> HttpResponse:
        """A cell that a spreadsheet would take for a formula begins with an apostrophe."""
        return audit_search.as_csv(self._found())

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # Who accepts only CSV still gets a refusal as JSON.
        return super().perform_content_negotiation(request, force or self.action == "export")

    def _found(self) -> QuerySet[AuditEntry]:
        return audit_search.find(self.workspace, **self.read_query(AuditQuery))


urlpatterns = [
    path("audit", Audit.as_view({"get": "list"}), name="api-audit"),
    path("audit/export", Audit.as_view({"get": "export"}), name="api-audit-export"),
]
