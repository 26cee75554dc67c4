"""Gathers what a receipt tells of each attempt at a delivery."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import Prefetch, QuerySet
from django.urls import reverse

from agents.messages import Usage
from sessions_app.models import Message, Notification, OutboxMessage, Run, ToolCall
from synapse_app.models import Delivery, Doc, InstructionVersion, OutboxEvent, Receipt, Status
from synapse_app.pages.instructions import VERSIONS_PER_PAGE

R = TypeVar("R", bound=Receipt)


@dataclass(frozen=True)
class Story:
    """One attempt."""

    receipt: Receipt
    number: int
    version_urls: dict[int, str]
    """Of the instruction versions that are still kept."""
    records: list[Message]
    """The event's records in the sessions of all attempts, the latest first."""

    @property
    def dispatch(self) -> Usage | None:
        spent = self.receipt.dispatcher_usage
        return Usage(**spent) if spent else None

    @property
    def routing_time(self) -> timedelta | None:
        """None for a replay that went on with the routing of the attempt before it."""
        routed_at, started_at = self.receipt.routed_at, self.receipt.started_at
        return routed_at - started_at if routed_at and routed_at >= started_at else None

    @property
    def total_time(self) -> timedelta | None:
        return self.receipt.ended_at - self.receipt.started_at if self.receipt.ended_at else None

    @property
    def run(self) -> Run | None:
        """A replay that is yet to go on still points at the run of the attempt before it."""
        run = self.receipt.run
        return None if run and run.ended_at and run.ended_at < self.receipt.started_at else run

    @property
    def tokens(self) -> int:
        return sum(spender.tokens for spender in self._spenders)

    @property
    def cost(self) -> float | None:
        """None if any of the tokens have no known price."""
        if any(spender.cost is None or spender.unpriced_tokens for spender in self._spenders):
            return None
        return sum(spender.cost or 0 for spender in self._spenders)

    @property
    def _spenders(self) -> list[Usage | Run]:
        return [spender for spender in (self.dispatch, self.run) if spender and spender.tokens]

    @property
    def tool_times(self) -> list[tuple[str, timedelta]]:
        calls = self.run.tool_calls.all() if self.run else ()
        return [(c.name, c.ended_at - c.started_at) for c in calls if c.started_at and c.ended_at]

    @cached_property
    def models(self) -> list[str]:
        """Those that answered in the run."""
        if not (self.run and self.run.session_id):
            return []
        replies = Message.objects.filter(
            session=self.run.session_id,
            created_at__gte=self.run.created_at,
            metadata__run_id=self.run.pk,
        )
        return [
            *dict.fromkeys(filter(None, replies.values_list("metadata__usage__model", flat=True)))
        ]

    @property
    def record(self) -> Message | None:
        """Where this attempt's part of its session begins."""
        ended_at = self.receipt.ended_at
        own = (each for each in self.records if each.session_id == self.receipt.session_id)
        return next((each for each in own if not ended_at or each.created_at <= ended_at), None)

    @property
    def is_sending(self) -> bool:
        copies = [copy for sent in self.receipt.sent_notifications for copy in sent.copies.all()]
        return any(copy.due_at for copy in [*copies, *self.receipt.sent_hub_events])

    @property
    def versions(self) -> list[dict[str, Any]]:
        numbers = {doc: getattr(self.receipt, f"{doc.field}_version") for doc in Doc}
        return [
            {"doc": doc, "number": number, "url": self.version_urls.get(number)}
            for doc, number in numbers.items()
        ]


def with_related(receipts: QuerySet[R]) -> QuerySet[R]:
    """All that a Story reads, in a number of queries that does not grow with it."""
    copies = OutboxMessage.objects.select_related("subscription__user", "channel__user")
    copies = copies.order_by("id")
    return receipts.select_related(
        "run", "session", "notification", "outbox_event", "replayed_by"
    ).prefetch_related(
        Prefetch(
            "run__tool_calls", ToolCall.objects.select_related("result", "approval__decided_by")
        ),
        Prefetch("run__notifications", Notification.objects.order_by("id")),
        Prefetch("run__notifications__copies", copies),
        Prefetch("run__outbox_events", OutboxEvent.objects.order_by("id")),
        Prefetch("notification__copies", copies),
    )


def of(delivery: Delivery) -> list[Story]:
    """The latest attempt first."""
    urls = _version_urls(delivery.workspace_id)
    earlier = with_related(delivery.earlier_attempts.order_by("-number"))
    # Collected events share the record of the first.
    leader_id = delivery.batch.leader_id if delivery.batch else None
    found = Message.objects.filter(
        session__in={receipt.session_id for receipt in (delivery, *earlier)} - {None},
        kind=Message.Kind.EVENT,
        metadata__delivery_id__in=[delivery.pk, leader_id or delivery.pk],
    )
    records = [*found.only("session", "created_at").order_by("-id")]
    return [
        Story(delivery, delivery.attempt, urls, records),
        *(Story(attempt, attempt.number, urls, records) for attempt in earlier),
    ]


def total(stories: list[Story]) -> dict[str, Any]:
    costs = [story.cost for story in stories]
    cost = None if None in costs else sum(cost or 0 for cost in costs)
    return {"tokens": sum(story.tokens for story in stories), "cost": cost}


def siblings(delivery: Delivery) -> list[Delivery]:
    """The other events that the same run handled."""
    if delivery.run is None:
        return []
    others = delivery.run.delivery_set.exclude(pk=delivery.pk)
    return list(others.defer(*Delivery.BULKY).order_by("id"))


def next_try(delivery: Delivery) -> datetime | None:
    """When a waiting or held delivery is looked at again, if nothing wakes it before."""
    run = delivery.run
    job = run if run and not run.ended_at else delivery
    is_parked = delivery.status in (Status.WAITING, Status.HELD) and not job.holder
    return job.due_at if is_parked else None


def answer(run: Run | None) -> Message | None:
    """The last thing that the agent said in a finished run, or was saying when it was stopped."""
    if run is None or run.session is None:
        return None
    replies = run.session.messages.filter(role=Message.Role.ASSISTANT, metadata__run_id=run.pk)
    if run.status == Run.Status.STOPPED:
        return replies.filter(metadata__stopped=True).last()
    if run.status == Run.Status.FINISHED:
        return replies.filter(created_at__lte=run.ended_at).last()
    return None


def _version_urls(workspace_id: int) -> dict[int, str]:
    history = reverse("instructions-history")
    versions = InstructionVersion.objects.filter(workspace_id=workspace_id).values_list("pk", "doc")
    return {
        pk: f"{history}?doc={doc}&page={place // VERSIONS_PER_PAGE + 1}#version-{pk}"
        for doc in Doc
        for place, pk in enumerate(pk for pk, of_doc in versions if of_doc == doc)
    }
