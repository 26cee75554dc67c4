"""The rows of an event's files, and how they reach the session that handles it."""

from collections.abc import Sequence

from django.db.models import F, Q

from agents.readers.files import media_types
from agents.readers.files.attached import MOST_FILES, Attached
from agents.text import storable
from sessions_app.files import files
from sessions_app.models import Session
from synapse_app.models import Attachment, Delivery
from synapse_app.routing import origins

# Of a batch, the agent is offered the newest.
MOST_OFFERED = 500


def are_ready(attached: Sequence[Attached]) -> bool:
    """Is there nothing to fetch, and nothing to listen to?"""
    return not any(each.address or media_types.is_sound(each.media_type) for each in attached)


def add(delivery: Delivery, attached: Sequence[Attached]) -> None:
    """In the transaction that stores the event. Any bytes have been through `files.put_away`."""
    for each in attached[:MOST_FILES]:
        assert each.content is None
        Attachment.objects.create(
            workspace_id=delivery.workspace_id,
            delivery=delivery,
            address=storable(each.address),
            is_voice=each.is_voice,
            **files.fields_of(each),
        )


def of_turn(event: Delivery) -> list[Attachment]:
    """Those of the event and its batch. An event that can have none costs no query."""
    if not (event.file_count or event.batch_id):
        return []
    ours = Q(delivery=event.pk) | Q(delivery__in=event.followers.values("pk"))
    found = Attachment.objects.filter(ours).order_by("-pk")
    if event.batch_id:
        found = found.annotate(event_id=F("delivery__event_id"))
    return [*found[:MOST_OFFERED]][::-1]


def offer(event: Delivery, *, session: Session) -> list[Attachment]:
    """Those of its turn. Each takes its event's sources, which are known once that is routed."""
    if not (offered := of_turn(event)):
        return []
    others = Delivery.objects.filter(pk__in={each.delivery_id for each in offered} - {event.pk})
    for owner in [event, *others.select_related("target").defer(*Delivery.BULKY)]:
        owner.files.update(sources=origins.of_files(owner))
    offered = of_turn(event)
    files.offer(offered, session=session)
    return offered
