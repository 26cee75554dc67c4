from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ViewSet

from sessions_app.api.fields import ChoiceField
from sessions_app.api.views import RESPONDER, WorkspaceMixin
from synapse_app.limits import holds

REASONS = [reason.value for reason in holds.REASONS]


class Held(serializers.Serializer[Any]):
    reason = ChoiceField(REASONS, required=False, help_text="Omit it for all that are held.")


def _counts(name: str, *keys: str) -> Any:
    return inline_serializer(name, {key: serializers.IntegerField() for key in keys})


class Holds(WorkspaceMixin, ViewSet):
    open_to = dict.fromkeys(["resume", "discard"], RESPONDER)

    @extend_schema(summary="Count held events, by reason", responses=_counts("Holds", *REASONS))
    def retrieve(self, request: Request) -> Response:
        return Response(dict.fromkeys(REASONS, 0) | holds.counts(self.workspace))

    @extend_schema(
        summary="Resume held events", request=Held, responses=_counts("Resumed", "resumed")
    )
    def resume(self, request: Request) -> Response:
        """A spent budget is topped up for today. 409 if the events would only be held again."""
        return Response({"resumed": holds.resume(workspace=self.workspace, **self.read_body(Held))})

    @extend_schema(
        summary="Discard held events", request=Held, responses=_counts("Discarded", "discarded")
    )
    def discard(self, request: Request) -> Response:
        """They keep their receipts, and can still be replayed."""
        return Response(
            {"discarded": holds.discard(workspace=self.workspace, **self.read_body(Held))}
        )


urlpatterns = [
    path("synapse-holds", Holds.as_view({"get": "retrieve"}), name="api-holds"),
    path("synapse-holds/resume", Holds.as_view({"post": "resume"}), name="api-holds-resume"),
    path("synapse-holds/discard", Holds.as_view({"post": "discard"}), name="api-holds-discard"),
]
