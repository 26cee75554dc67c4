"""/telegram-bots: connects a bot in one step."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.connections import ConnectionSerializer, profiles_field
from sessions_app.api.fields import ChoiceField
from sessions_app.api.views import VIEWER, WorkspaceMixin
from sessions_app.models import Connection
from synapse_app.models import Target
from synapse_app.targets import bots


class NewBot(serializers.Serializer[Any]):
    token = serializers.CharField(max_length=200, write_only=True, help_text="From @BotFather.")
    allowed_chats = serializers.ListField(
        child=serializers.IntegerField(),
        required=False,
        help_text="The ids of the only chats that the bot hears and writes to.",
    )
    name = serializers.CharField(
        max_length=40, required=False, allow_blank=True, help_text="By default, its username."
    )
    profiles = profiles_field()
    queue = serializers.BooleanField(
        default=True, help_text="Set its target's `when_busy` to `queue`, which suits chats."
    )
    mode = ChoiceField(
        bots.Mode.values, required=False, help_text="By default `webhook` if navi has a public URL."
    )
    owner_id = serializers.IntegerField(
        min_value=1,
        required=False,
        allow_null=True,
        help_text="Your own Telegram account. It makes the bot a channel.",
    )


class PairingSerializer(serializers.Serializer[Any]):
    url = serializers.CharField(help_text="The account that opens it first counts as yours.")


class BotSerializer(serializers.Serializer[Any]):
    connection = ConnectionSerializer()
    target_id = serializers.UUIDField(source="pk")
    mode = serializers.SerializerMethodField()

    def get_mode(self, target: Target) -> str:
        return bots.Mode.POLLING if target.is_polled else bots.Mode.WEBHOOK


class Bots(WorkspaceMixin):
    @extend_schema(
        summary="Connect a Telegram bot",
        tags=["connections"],
        request=NewBot,
        responses={201: BotSerializer},
    )
    def post(self, request: Request) -> Response:
        """Makes its connection and target, and its webhook or poller. All of it or nothing."""
        target = bots.connect(
            workspace=self.workspace, by=self.membership, **self.read_body(NewBot)
        )
        return Response(BotSerializer(target, context={"view": self}).data, 201)


class Pairing(WorkspaceMixin):
    open_to = dict.fromkeys(["post", "delete"], VIEWER)

    @extend_schema(
        summary="Make a one-time link that pairs a bot with your Telegram account",
        tags=["connections"],
        request=None,
        responses=PairingSerializer,
    )
    def post(self, request: Request, pk: int) -> Response:
        link = bots.pairing_link(connection=self._bot(pk), by=self.user)
        return Response({"url": link}, headers={"Cache-Control": "no-store"})

    @extend_schema(
        summary="Unpair your Telegram account", tags=["connections"], responses={204: None}
    )
    def delete(self, request: Request, pk: int) -> Response:
        bots.unpair(connection=self._bot(pk), membership=self.membership)
        return Response(status=204)

    def _bot(self, pk: int) -> Connection:
        return get_object_or_404(self.workspace.connections, pk=pk, kind=Connection.Kind.TELEGRAM)


urlpatterns = [
    path("telegram-bots", Bots.as_view(), name="api-telegram-bots"),
    path("connections/<int:pk>/pair", Pairing.as_view(), name="api-connections-pair"),
]
