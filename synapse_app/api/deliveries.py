from itertools import islice
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from sessions_app.api.fields import ChoiceField, IdField
from sessions_app.api.pagination import MAX_LIMIT, window_of
from sessions_app.api.views import RESPONDER, WorkspaceMixin, page_of, routes
from synapse_app import replay
from synapse_app.api.receipts import (
    DeliveryDetailSerializer,
    DeliverySerializer,
    ListedDeliverySerializer,
)
from synapse_app.erasure import erasures
from synapse_app.history import queries, search
from synapse_app.models import Delivery, Reason, Review, Status
from synapse_app.reviews import answers, marks


class DeliveryQuery(serializers.Serializer[Any]):
    q = serializers.CharField(
        required=False,
        max_length=queries.LONGEST,
        help_text='Parts of words, OR and "phrases", in the event, its receipt or the answer.',
    )
    status = ChoiceField(Status.values, required=False)
    reason = ChoiceField(Reason.values, required=False)
    review = ChoiceField(Review.Status.values, required=False, source="review__status")
    event_id = serializers.CharField(required=False, help_text="Exactly as the sender wrote it.")
    event_type = serializers.CharField(required=False, source="event_type__iexact")
    target_id = serializers.UUIDField(required=False)
    session_id = serializers.UUIDField(required=False)


class Replay(serializers.Serializer[Any]):
    from_start = serializers.BooleanField(
        default=False, help_text="Route and run anew, even where a failed run could go on."
    )
    confirm = serializers.BooleanField(
        default=False, help_text="Start over although tools have already run for the event."
    )


class BulkReplay(Replay):
    ids = serializers.ListField(child=IdField(), max_length=MAX_LIMIT, required=False)
    model_failures = serializers.BooleanField(
        default=False, help_text="Every delivery that ended because a model call failed."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs.pop("model_failures") == ("ids" in attrs):
            raise serializers.ValidationError("Send either ids, or model_failures as true.")
        return attrs


class ReviewAnswer(serializers.Serializer[Any]):
    wanted = serializers.BooleanField()
    profile_id = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=100,
        help_text="Who should handle it. By default, whoever handles the nearest pin of its type.",
    )
    confirm = serializers.BooleanField(
        default=False, help_text="Replay it although tools have run in an earlier attempt."
    )


class DismissedSerializer(serializers.Serializer[Any]):
    dismissed = serializers.IntegerField()


class NotReplayedSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    detail = serializers.CharField()


class TallySerializer(serializers.Serializer[Any]):
    replayed = serializers.IntegerField()
    refused = NotReplayedSerializer(many=True)


class Deliveries(WorkspaceMixin, GenericViewSet[Delivery]):
    open_to = dict.fromkeys(["replay", "replay_many", "review", "dismiss_reviews"], RESPONDER)
    serializer_class = ListedDeliverySerializer

    def get_queryset(self) -> QuerySet[Delivery]:
        return Delivery.objects.of(self.workspace).select_related("review").defer(*Delivery.BULKY)

    @extend_schema(summary="List deliveries", parameters=[DeliveryQuery])
    def list(self, request: Request) -> Response:
        query = self.read_query(DeliveryQuery)
        if event_id := query.pop("event_id", None):
            # An id may itself begin or end with a space.
            spellings = {event_id, request.GET.get("event_id", event_id)}
            query["event_id_digest__in"] = [Delivery.digest_of(text) for text in spellings]
        words = query.pop("q", "")
        chosen = self.get_queryset().filter(**query)
        return self._search(chosen, words) if words else page_of(self, chosen)

    def _search(self, chosen: QuerySet[Delivery], words: str) -> Response:
        before, most = window_of(self.request)
        found = islice(search.among(chosen, self.workspace, words, before=before), most)
        snippets = {each.pk: str(each.snippet()) for each in found}
        response = page_of(self, chosen.filter(pk__in=snippets))
        for row in response.data["results"]:
            row["snippet"] = snippets[row["id"]]
        if search.is_incomplete(self.workspace):
            response["Navi-Still-Indexing"] = "true"
        return response

    @extend_schema(summary="Read a delivery and its receipt", responses=DeliveryDetailSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(DeliveryDetailSerializer(self.get_object()).data)

    @extend_schema(summary="Erase a delivery, and all that quotes it", responses={204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        """409 while it, or a run that has read it, has not ended. It stays a duplicate.

        The header `Navi-Erased` counts what went. `POST /erasures` tells that beforehand.
        """
        surveyed = erasures.survey(workspace=self.workspace, ids=[self.get_object().pk])
        erasures.erase(surveyed)
        counts = (f"{name}={count}" for name, count in surveyed.plan.counts.items() if count)
        headers = {"Navi-Erased": ", ".join(counts)}
        headers |= {"Navi-Left": ", ".join(surveyed.left)} if surveyed.left else {}
        return Response(status=204, headers=headers)

    @extend_schema(summary="Replay a delivery", request=Replay, responses={202: DeliverySerializer})
    @action(detail=True, methods=["post"])
    def replay(self, request: Request, pk: str) -> Response:
        """409 unless it has ended or is held, and where starting over needs `confirm`."""
        delivery = self.get_object()
        replay.replay(delivery=delivery, by=self.user, **self.read_body(Replay))
        return Response(DeliverySerializer(delivery).data, 202)

    @extend_schema(
        summary="Say whether an event was wanted",
        request=ReviewAnswer,
        responses=DeliverySerializer,
    )
    @action(detail=True, methods=["post"])
    def review(self, request: Request, pk: str) -> Response:
        """Makes a teaching pin, and replays a wanted event that was skipped.

        The same answer again changes nothing. 409 if it has not ended, or if it is wanted
        while a rule ignores it or reactions are off.
        """
        delivery, fields = self.get_object(), self.read_body(ReviewAnswer)
        answers.answer(delivery=delivery, by=self.user, may_change=True, **fields)
        return Response(DeliverySerializer(self.get_object()).data)

    @extend_schema(
        summary="End all pending reviews with no answer",
        request=None,
        responses=DismissedSerializer,
    )
    @action(detail=False, methods=["post"], url_path="dismiss-reviews")
    def dismiss_reviews(self, request: Request) -> Response:
        """The events stay skipped, and no pin is made."""
        return Response({"dismissed": marks.dismiss(workspace=self.workspace)})

    @extend_schema(
        operation_id="synapse_deliveries_replay_many",
        summary="Replay many deliveries",
        request=BulkReplay,
        responses={202: TallySerializer},
    )
    @action(detail=False, methods=["post"], url_path="replay")
    def replay_many(self, request: Request) -> Response:
        """One that cannot be replayed is named in `refused`, and does not stop the others."""
        options = self.read_body(BulkReplay)
        ids = options.pop("ids", None)
        own = self.get_queryset()
        chosen = own.filter(replay.MODEL_FAILURES) if ids is None else own.filter(pk__in=ids)
        unknown = set(ids).difference(chosen.values_list("pk", flat=True)) if ids else set()
        tally = replay.replay_all(deliveries=chosen, by=self.user, **options)
        refused = [*tally.refused, *((pk, "You have no such delivery.") for pk in unknown)]
        reasons = [{"id": pk, "detail": detail} for pk, detail in sorted(refused)]
        return Response({"replayed": tally.replayed, "refused": reasons}, 202)


urlpatterns = routes("synapse-deliveries", Deliveries, "api-deliveries")
