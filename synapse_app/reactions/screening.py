"""While every model slot is taken, finishes the events that need no model."""

from dataclasses import replace

from django.db.models.functions import Length
from django.utils import timezone

from sessions_app.queue.lanes import Lane
from sessions_app.queue.leases import Lease
from synapse_app.models import Delivery, Rule
from synapse_app.reactions import steps
from synapse_app.routing import rules

SCREENED_ALONG = 200
PAUSE_SECONDS = 0.4


def screen(lease: Lease[Delivery]) -> None:
    delivery = lease.job
    rulebook = rules.of(delivery.workspace_id)
    step = steps.next_step(delivery, rulebook)
    if step.needs_model:
        if _mark_others(delivery, rulebook):
            # A burst is read in a few large steps, which leaves the CPU to its acks.
            lease.pause_after = PAUSE_SECONDS
        # It keeps its place in the line, and its count of crashes.
        place = min(delivery.started_at, timezone.now())
        lease.release(needs_model=True, due_at=place, crashes=delivery.crashes)
    else:
        step.take(lease)


def _mark_others(first: Delivery, rulebook: list[Rule]) -> bool:
    """Mark the small events of the same target that need a model too. True if none is left."""
    unscreened = Delivery.objects.filter(due_at__lte=timezone.now(), needs_model=False)
    following = unscreened.filter(workspace=first.workspace).order_by("due_at", "id")
    alike = Delivery.objects.filter(
        pk__in=following.values("pk")[:SCREENED_ALONG], target=first.target, holder="", crashes=0
    )
    small = alike.alias(size=Length("envelope_json")).filter(size__lt=steps.HEAVY_CHARACTERS // 10)
    marked = []
    for delivery in small.defer("body"):
        delivery.workspace, delivery.target = first.workspace, first.target
        if steps.next_step(delivery, rulebook).needs_model:
            marked.append(delivery.pk)
    Delivery.objects.filter(pk__in=marked, holder="").update(needs_model=True)
    return not unscreened.exists()


queue = replace(
    steps.queue, handle=screen, lane=Lane.QUICK, while_full=Lane.MODEL, unless="needs_model"
)
