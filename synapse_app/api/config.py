"""/config: the whole set-up as one YAML file."""

import json
import re
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.http import require_safe
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.views import OWNER, WorkspaceMixin
from synapse_app.config import apply, schema
from synapse_app.config.changes import Action
from synapse_app.config.export import export

YAML = "application/yaml"
_ESCAPES = re.compile(rb"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


class ConfigQuery(serializers.Serializer[Any]):
    plan = serializers.BooleanField(default=False, help_text="Only say what would change.")
    prune = serializers.BooleanField(
        default=False, help_text="Delete what the file's lists do not name."
    )


class ConfigChangeSerializer(serializers.Serializer[Any]):
    action = serializers.CharField(help_text=", ".join(f"`{action}`" for action in Action))
    kind = serializers.CharField(help_text="Such as `rule`.")
    name = serializers.CharField(allow_blank=True)
    diff = serializers.CharField(allow_blank=True, help_text="Unified.")


class ReroutedSerializer(serializers.Serializer[Any]):
    delivery_id = serializers.IntegerField(allow_null=True, help_text="Null for a pin's copy.")
    event = serializers.CharField(allow_blank=True)
    before = serializers.CharField()
    after = serializers.CharField()
    pinned_as = serializers.CharField(allow_blank=True)


class AppliedTargetSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    url = serializers.SerializerMethodField(help_text="Where the sender posts.")
    secret = serializers.CharField(
        allow_blank=True, help_text="Only if navi generated it. It is never shown again."
    )

    def get_url(self, target: apply.NewTarget) -> str:
        return self.context["request"].build_absolute_uri(target.url)


class ConfigReportSerializer(serializers.Serializer[Any]):
    changes = ConfigChangeSerializer(many=True)
    kept = serializers.ListField(
        child=serializers.CharField(), help_text="What `prune` would delete."
    )
    rerouted = ReroutedSerializer(
        many=True, help_text="In a plan: the pinned and recent events that rules would route anew."
    )
    new_targets = AppliedTargetSerializer(many=True, help_text="Empty in a plan.")


@extend_schema(tags=["config"])
class Config(WorkspaceMixin):
    open_to = {"get": OWNER, "head": OWNER}
    parser_classes = ()  # The body is the file, whatever it is sent as.

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(summary="Export the set-up", responses={(200, YAML): OpenApiTypes.OBJECT})
    def get(self, request: Request) -> HttpResponse:
        """Each secret is a reference, such as `${TARGET_FORGE_SECRET}`."""
        return HttpResponse(export(by=self.membership), content_type=f"{YAML}; charset=utf-8")

    @extend_schema(
        summary="Apply a file, all or nothing",
        request={YAML: OpenApiTypes.OBJECT},
        parameters=[ConfigQuery],
        responses=ConfigReportSerializer,
    )
    def put(self, request: Request) -> Response:
        """A reference keeps the stored secret. The server's environment is never read."""
        query = self.read_query(ConfigQuery)
        # A blank parameter counts as not given, but whoever writes a bare `?plan` means it.
        is_plan = query["plan"] or "plan" in request.META.get("QUERY_STRING", "").lower().split("&")
        act = apply.plan if is_plan else apply.apply
        report = act(by=self.membership, source=_source(request), prune=query["prune"])
        shown = ConfigReportSerializer(report, context={"request": request}).data
        return Response(shown, headers={"Cache-Control": "no-store"})


def _source(request: Request) -> bytes:
    """JSON is YAML too, but for its way of escaping an emoji, which takes two escapes."""
    if not request.content_type.startswith("application/json"):
        return request.body
    return _ESCAPES.sub(
        lambda found: json.loads(b'"%s"' % found[0]).encode() if found[1] else found[0],
        request.body,
    )


@require_safe
def config_schema(request: HttpRequest) -> JsonResponse:
    """It holds nobody's data, and an editor has no login."""
    return JsonResponse(schema.schema())


urlpatterns = [
    path("config", Config.as_view(), name="api-config"),
    path(schema.PATH, config_schema, name="config-schema"),
]
