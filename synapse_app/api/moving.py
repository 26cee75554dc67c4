from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ViewSet

from sessions_app.api.views import WorkspaceMixin
from sessions_app.workspaces import access
from synapse_app.moving import move
from synapse_app.moving.parts import Choice


class Move(serializers.Serializer[Any]):
    notes = serializers.BooleanField(default=False, help_text="Move your notes too.")
    history = serializers.BooleanField(
        default=False, help_text="Move your past events, sessions, pins and follow-ups too."
    )
    confirm = serializers.BooleanField(default=False, help_text="Without it, nothing is changed.")


MOVED = inline_serializer(
    "Moved",
    {"moved": serializers.BooleanField()}
    | {kind: serializers.IntegerField() for kind in ("targets", *move.COUNTED)},
)


class Moving(WorkspaceMixin, ViewSet):
    @property
    def slug(self) -> str:
        return self.kwargs["slug"]

    @extend_schema(
        summary="Move your personal set-up into a shared workspace",
        request=Move,
        responses={200: MOVED},
    )
    def create(self, request: Request, slug: str) -> Response:
        """Senders' URLs and secrets keep working. It cannot be undone."""
        access.require_whole_account(self.token)
        asked = self.read_body(Move)
        choice = Choice(notes=asked["notes"], history=asked["history"])
        if asked["confirm"]:
            return Response({"moved": True, **move.move(by=self.membership, choice=choice)})
        move.check(by=self.membership, choice=choice)
        return Response({"moved": False, **move.count(by=self.membership, choice=choice)})


urlpatterns = [
    path("workspaces/<slug:slug>/move", Moving.as_view({"post": "create"}), name="api-move")
]
