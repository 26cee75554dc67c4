"""/on-call: the rota, its escalation and its overrides."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from sessions_app.api.fields import ModelSerializer
from sessions_app.api.views import RESPONDER, Collection, WorkspaceMixin, routes, summaries
from sessions_app.models import Override
from sessions_app.on_call import overrides, reachability, rota
from sessions_app.on_call.shifts import Roster
from sessions_app.workspaces.members import MAX_MEMBERS


class StepSerializer(serializers.Serializer[Any]):
    after_seconds = serializers.IntegerField(
        min_value=rota.SHORTEST_WAIT,
        max_value=rota.LONGEST_WAIT,
        help_text="Counted from the step before, or from the first page.",
    )
    to = serializers.CharField(help_text="`next`, `everyone` or a username.")


class OnCallSerializer(serializers.Serializer[Any]):
    rota = serializers.ListField(
        child=serializers.CharField(),
        max_length=MAX_MEMBERS,
        required=False,
        help_text="Usernames. It is the first one's turn now, so the list moves on at a handover.",
    )
    handover = serializers.CharField(
        required=False,
        allow_blank=True,
        help_text="A cron line, in the workspace's time zone. Empty is never.",
    )
    escalation = StepSerializer(many=True, required=False)
    now = serializers.CharField(
        read_only=True, allow_null=True, help_text="Who is on call, with overrides counted."
    )
    next = serializers.CharField(read_only=True, allow_null=True, help_text="Who takes over.")
    next_at = serializers.DateTimeField(read_only=True, allow_null=True)
    unreachable = serializers.ListField(
        child=serializers.CharField(),
        read_only=True,
        help_text="The owners and responders who have no working channel.",
    )


@extend_schema(tags=["on-call"], responses=OnCallSerializer)
class OnCall(WorkspaceMixin):
    @extend_schema(summary="Read who is on call")
    def get(self, request: Request) -> Response:
        roster = Roster(self.workspace)
        reachable = reachability.reachable(self.workspace.pk, roster.responders)
        state = {
            "now": roster.now,
            "next": roster.next and roster.next.person,
            "next_at": roster.next and roster.next.starts_at,
            "unreachable": [who for pk, who in roster.responders.items() if pk not in reachable],
        }
        return Response(OnCallSerializer(rota.describe(roster) | state).data)

    @extend_schema(summary="Change the rota", request=OnCallSerializer)
    def put(self, request: Request) -> Response:
        """What it omits stays as it is. With an empty `rota`, all responders are woken at once."""
        rota.configure(workspace=self.workspace, **self.read_body(OnCallSerializer))
        return self.get(request)


class OverrideSerializer(ModelSerializer):
    username = serializers.CharField()

    class Meta:
        model = Override
        fields = ["id", "username", "starts_at", "ends_at"]
        extra_kwargs = {"starts_at": {"required": False, "help_text": "Omit it for now."}}


@extend_schema(tags=["on-call"])
@summaries("an override", "overrides")
class Overrides(Collection[Override]):
    """Somebody is on call for a while, in place of the rota. A responder can change only their own.

    A time with no offset is on the workspace's clock. One that has ended is no longer listed.
    """

    open_to = dict.fromkeys(("create", "partial_update", "destroy"), RESPONDER)
    serializer_class = OverrideSerializer

    def get_queryset(self) -> QuerySet[Override]:
        return overrides.coming(self.workspace)

    def get_serializer(self, *args: Any, **kwargs: Any) -> BaseSerializer[Any]:
        serializer = super().get_serializer(*args, **kwargs)
        if "data" in kwargs:
            with timezone.override(self.workspace.zone):
                serializer.is_valid()
        return serializer

    def perform_create(self, serializer: BaseSerializer[Any]) -> None:
        serializer.instance = overrides.create(
            workspace=self.workspace, by=self.membership, **serializer.validated_data
        )

    def perform_update(self, serializer: BaseSerializer[Any]) -> None:
        assert serializer.instance
        overrides.update(
            override=serializer.instance, by=self.membership, **serializer.validated_data
        )

    def perform_destroy(self, instance: Override) -> None:
        overrides.delete(override=instance, by=self.membership)


urlpatterns = [
    path("on-call", OnCall.as_view(), name="api-on-call"),
    *routes("on-call/overrides", Overrides, "api-overrides"),
]
