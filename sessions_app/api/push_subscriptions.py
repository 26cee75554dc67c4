"""/push-subscriptions"""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.fields import ModelSerializer
from sessions_app.api.views import PersonMixin, routes
from sessions_app.models import PushSubscription
from sessions_app.notifications import devices, this_device


class PushSubscriptionSerializer(ModelSerializer):
    class Meta:
        model = PushSubscription
        fields = read_only_fields = ("id", "label", "created_at")


class BrowserKeysSerializer(serializers.Serializer[Any]):
    p256dh = serializers.CharField(max_length=200)
    auth = serializers.CharField(max_length=200)


class NewPushSubscriptionSerializer(ModelSerializer):
    """A browser's `PushSubscription.toJSON()`, with a label if you like."""

    also_accepts = ("expirationTime",)

    endpoint = serializers.CharField(max_length=2000)
    keys = BrowserKeysSerializer()

    class Meta:
        model = PushSubscription
        fields = ("endpoint", "keys", "label")


class PushKeySerializer(serializers.Serializer[Any]):
    public_key = serializers.CharField(help_text="The `applicationServerKey`, in base64url.")


class PushSubscriptionViewSet(
    PersonMixin,
    mixins.ListModelMixin,
    mixins.DestroyModelMixin,
    viewsets.GenericViewSet[PushSubscription],
):
    """The browsers that take your notifications by Web Push."""

    serializer_class = PushSubscriptionSerializer
    lookup_value_regex = "[0-9]+"

    def get_queryset(self) -> QuerySet[PushSubscription]:
        return PushSubscription.objects.filter(user=self.user)

    @extend_schema(
        request=NewPushSubscriptionSerializer, responses={201: PushSubscriptionSerializer}
    )
    def create(self, request: Request) -> Response:
        """Add a browser. Sending the same endpoint again renews it."""
        body = self.read_body(NewPushSubscriptionSerializer)
        device = devices.subscribe(user=self.user, **body.pop("keys"), **body)
        response = Response(self.get_serializer(device).data, status.HTTP_201_CREATED)
        this_device.mark(response, device)
        return response

    def perform_destroy(self, instance: PushSubscription) -> None:
        devices.remove(device=instance)

    @extend_schema(responses=PushKeySerializer)
    @action(detail=False)
    def key(self, request: Request) -> Response:
        """The key with which a browser subscribes."""
        return Response({"public_key": devices.public_key()})


urlpatterns = routes("push-subscriptions", PushSubscriptionViewSet, "api-push-subscription")
