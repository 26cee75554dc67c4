"""/channels. Credentials go in and never come out."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from sessions_app.accounts import scopes
from sessions_app.api.fields import ModelSerializer
from sessions_app.api.views import Collection, PersonMixin, routes, summaries
from sessions_app.consent import buttons
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Channel, PushSubscription
from sessions_app.notifications import channels
from sessions_app.notifications.transports import ntfy
from sessions_app.slack import pairing
from sessions_app.slack.config import HEARS_ALL

CONFIG = (
    "ntfy: `url`, and optionally `token` and `answers`. If `url` is only a server, navi makes a "
    "long, random topic there. telegram: optionally `bot`. email: `address`. apprise: `url`. "
    "slack: `channel`, `token`, `app_token`, and optionally `private`. "
    "What a change omits stays."
)


class ChannelSerializer(ModelSerializer):
    config = serializers.DictField(required=False, help_text=CONFIG)
    warning = serializers.CharField(read_only=True, help_text="Who else hears a Slack channel.")

    class Meta:
        model = Channel
        read_only_fields = ["is_confirmed", "takes_answers", "problem", "created_at"]
        fields = ["id", "kind", "name", "min_level", "config", "warning", *read_only_fields]
        extra_kwargs = {"name": {"required": False}}

    def to_representation(self, channel: Channel) -> dict[str, Any]:
        shown = {name: getattr(channel, name, None) for name in self.Meta.fields}
        config = channels.config_of(channel).shown()
        shown["warning"] = HEARS_ALL if config.get("private") else ""
        if not scopes.may_approve():
            config.pop("url", None)  # Whoever reads an ntfy topic can press its buttons.
        return super().to_representation(shown | {"config": config})


class ChannelTestSerializer(serializers.Serializer[Any]):
    ok = serializers.BooleanField()
    detail = serializers.CharField()


class SlackPairing(serializers.Serializer[Any]):
    command = serializers.CharField(help_text="Send this in Slack. It works once.")
    expires_at = serializers.DateTimeField()


class Confirmation(serializers.Serializer[Any]):
    code = serializers.CharField(max_length=100)


@extend_schema(tags=["notifications"])
@summaries("a channel", "channels")
class Channels(PersonMixin, Collection[Channel]):
    """A channel gets a copy of each notification from its lowest level up.

    A Slack channel is the workspace's, and only an owner adds, changes, tests or deletes one.
    """

    serializer_class = ChannelSerializer

    def get_queryset(self) -> QuerySet[Channel]:
        return channels.seen_by(self.membership)

    def check_object_permissions(self, request: Request, channel: Channel) -> None:
        if self.action not in ("retrieve", "metadata", "pair", "unpair"):
            channels.require_control(self.membership, channel)

    def perform_create(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = channels.create(
            user=self.user, workspace=self.workspace, **serializer.validated_data
        )

    def perform_update(self, serializer: BaseSerializer[Any]) -> None:
        channel, fields = self.get_object(), dict(serializer.validated_data)
        if fields.pop("kind", channel.kind) != channel.kind:
            raise Refusal("A channel keeps its kind.", field="kind")
        channels.update(channel=channel, **fields)
        serializer.instance = channel

    def perform_destroy(self, instance: Channel) -> None:
        channels.delete(channel=instance)

    @extend_schema(summary="Send a test message", request=None, responses=ChannelTestSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        """A failure is a 200 with `ok` false."""
        ok, detail = channels.test(channel=self.get_object())
        return Response({"ok": ok, "detail": detail})

    @extend_schema(summary="Move an ntfy channel to a new, random topic", request=None)
    @action(detail=True, methods=["post"])
    def renew(self, request: Request, pk: str) -> Response:
        """The buttons that were sent to the old topic stop working."""
        channel = self.get_object()
        channels.renew(channel=channel)
        return Response(ChannelSerializer(channel).data)

    @extend_schema(summary="Pair your Slack account", request=None, responses=SlackPairing)
    @action(detail=True, methods=["post"])
    def pair(self, request: Request, pk: str) -> Response:
        """For a responder or an owner. Presses of the account that sends the command are yours."""
        command, expires_at = pairing.begin(channel=self.get_object(), membership=self.membership)
        return Response(SlackPairing({"command": command, "expires_at": expires_at}).data)

    @extend_schema(summary="Unpair your Slack account", responses={204: None})
    @pair.mapping.delete
    def unpair(self, request: Request, pk: str) -> Response:
        pairing.unpair(channel=self.get_object(), membership=self.membership)
        return Response(status=204)

    @extend_schema(summary="Confirm a mail address with its code", request=Confirmation)
    @action(detail=True, methods=["post"])
    def confirm(self, request: Request, pk: str) -> Response:
        channel = self.get_object()
        channels.confirm(channel=channel, **self.read_body(Confirmation))
        return Response(ChannelSerializer(channel).data)


@csrf_exempt
@require_POST
def take_answer(request: HttpRequest) -> JsonResponse:
    """Where the buttons of ntfy and of a push post. The body, their token, is all the proof."""
    places = PushSubscription.objects.all() if "device" in request.GET else ntfy.answering()
    try:
        detail, status = (
            buttons.press(request.body.decode(errors="replace"), through=places),
            200,
        )
    except Refusal as refusal:
        detail, status = str(refusal), 409 if isinstance(refusal, Conflict) else 403
    # ntfy's web app posts from a page of its own.
    return JsonResponse(
        {"detail": detail}, status=status, headers={"Access-Control-Allow-Origin": "*"}
    )


urlpatterns = [
    *routes("channels", Channels, "api-channels"),
    path(ntfy.ANSWERS_PATH.lstrip("/"), take_answer, name="answers"),
]
