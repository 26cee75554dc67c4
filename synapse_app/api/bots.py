"""/telegram-bots: connects a bot in one step."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.connections import ConnectionSerializer, profiles_field
from sessions_app.api.views import OwnerMixin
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
        default=False, help_text="Also set `when_busy` to `queue`, which suits chats."
    )


class BotSerializer(serializers.Serializer[Any]):
    connection = ConnectionSerializer()
    target_id = serializers.UUIDField(source="pk")


class Bots(OwnerMixin):
    @extend_schema(
        summary="Connect a Telegram bot",
        tags=["connections"],
        request=NewBot,
        responses={201: BotSerializer},
    )
    def post(self, request: Request) -> Response:
        """Makes its connection and target, and registers its webhook. All of it or nothing."""
        target = bots.connect(user=self.user, **self.read_body(NewBot))
        return Response(BotSerializer(target).data, 201)


urlpatterns = [path("telegram-bots", Bots.as_view(), name="api-telegram-bots")]
