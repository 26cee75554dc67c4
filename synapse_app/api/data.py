"""Taking a workspace's data out, and erasing some of it."""

from typing import Any

from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.accounts import scopes
from sessions_app.api.fields import IdField
from sessions_app.api.pagination import MAX_LIMIT
from sessions_app.api.views import WorkspaceMixin
from synapse_app import export
from synapse_app.erasure import erasures
from synapse_app.erasure.plan import LABELS
from synapse_app.history import queries


class ErasureRequest(serializers.Serializer[Any]):
    q = serializers.CharField(
        required=False, max_length=queries.LONGEST, help_text='Parts of words, OR and "phrases".'
    )
    ids = serializers.ListField(
        child=IdField(),
        required=False,
        allow_empty=False,
        max_length=MAX_LIMIT,
        help_text="Deliveries, in place of a search.",
    )
    confirm = serializers.BooleanField(default=False, help_text="Without it, nothing is erased.")
    fingerprint = serializers.CharField(
        required=False, help_text="Of an earlier answer, to erase exactly what that counted."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("q" in attrs) == ("ids" in attrs):
            raise serializers.ValidationError("Send either q or ids.")
        return attrs


class ErasureSerializer(serializers.Serializer[Any]):
    erased = serializers.BooleanField()
    counts = inline_serializer(
        "ErasureCounts",
        {name: serializers.IntegerField(help_text=f"{label}.") for name, label in LABELS.items()},
    )
    left = serializers.ListField(
        child=serializers.CharField(), help_text="The parts of the set-up that have the words too."
    )
    unsearched_files = serializers.ListField(
        child=serializers.IntegerField(),
        help_text="Files that stay and could not be read in full, such as pictures and scans.",
    )
    unfinished_events = serializers.ListField(
        child=serializers.IntegerField(), help_text="These must end before anything is erased."
    )
    busy_sessions = serializers.ListField(
        child=serializers.UUIDField(), help_text="So must the runs in these."
    )
    fingerprint = serializers.CharField()


class Erasures(WorkspaceMixin):
    @extend_schema(
        summary="Count or erase all that has some words",
        request=ErasureRequest,
        responses=ErasureSerializer,
    )
    def post(self, request: Request) -> Response:
        """With `confirm`: 409 if something has not ended, or the `fingerprint` no longer fits."""
        body = self.read_body(ErasureRequest)
        confirm, fingerprint = body.pop("confirm"), body.pop("fingerprint", "")
        surveyed = erasures.survey(workspace=self.workspace, **body)
        if confirm:
            erasures.erase(surveyed, fingerprint=fingerprint)
        return Response(
            {
                "erased": confirm,
                "counts": surveyed.plan.counts,
                "left": surveyed.left,
                "unsearched_files": surveyed.unsearched_files,
                "unfinished_events": surveyed.unfinished_events,
                "busy_sessions": surveyed.busy_sessions,
                "fingerprint": surveyed.plan.fingerprint,
            }
        )


class Exports(WorkspaceMixin):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A client may ask for a ZIP, and still gets its errors as JSON."""
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(
        summary="Download all events, sessions, notes and files",
        request=None,
        responses={(200, "application/zip"): OpenApiTypes.BINARY},
    )
    def post(self, request: Request) -> StreamingHttpResponse:
        """A ZIP of JSON Lines and files. It holds no secret, and the audit trail records it.

        A token needs the scope `read` too.
        """
        scopes.admit(self.token, scopes.Scope.READ)
        return export.response(request._request, self.workspace)


urlpatterns = [
    path("erasures", Erasures.as_view(), name="api-erasures"),
    path("exports", Exports.as_view(), name="api-exports"),
]
