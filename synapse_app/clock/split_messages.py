"""Finds the events that are parts of one message: an album's photos, or a long text's pieces."""

from copy import copy
from datetime import timedelta

from django.db.models import QuerySet

from synapse_app import wire
from synapse_app.models import Delivery, Status
from synapse_app.routing.decision import Collecting

QUIET_SECONDS = 2
SECONDS_BETWEEN_PIECES = 3
# How far apart two parts can arrive, when the service or navi is slow.
ARRIVAL_SPREAD = timedelta(seconds=30)
MOST_LOOKED_AT = 50


def collecting(delivery: Delivery) -> Collecting | None:
    """How it waits for the other parts, if it is a part and has not waited yet."""
    return None if delivery.batch_id or delivery.attempt > 1 else _message_of(delivery)


def has_parts_on_the_way(part: Delivery) -> bool:
    """Have other parts arrived that no worker has got to yet?"""
    if (ours := _message_of(part)) is None:
        return False
    untouched = _around(part).filter(status=Status.ACCEPTED, batch=None).order_by("created_at")
    return any(
        (theirs := collecting(other)) and theirs.key == ours.key
        for other in untouched[:MOST_LOOKED_AT]
    )


def as_one(leader: Delivery) -> Delivery:
    """For rules to judge: an album's caption can be on any of its parts."""
    if not leader.count_followers():
        return leader
    others = leader.followers.only("envelope_json").order_by("id")[:MOST_LOOKED_AT]
    whole = copy(leader)
    whole.envelope = leader.target.sender.joined([part.envelope for part in [leader, *others]])
    return whole


def _message_of(event: Delivery) -> Collecting | None:
    sender, chat = event.target.sender, f"{event.target_id}:{event.natural_key}"
    if album := sender.album(event.envelope):
        return Collecting(f"album:{chat}:{album}", "An album", QUIET_SECONDS, joins_late=True)
    if (piece := sender.piece(event.envelope)) is None:
        return None
    continues = _continues_another(event, piece)
    if not (piece.is_long or continues):
        return None
    # A short piece is the last one, so nothing more is waited for.
    quiet = QUIET_SECONDS if piece.is_long else 0
    return Collecting(f"text:{chat}:{piece.author}", "A long message", quiet, joins_late=continues)


def _continues_another(event: Delivery, piece: wire.Piece) -> bool:
    earlier = _around(event).filter(pk__lt=event.pk).order_by("-created_at", "-pk")
    for other in earlier[:MOST_LOOKED_AT].iterator(chunk_size=1):
        before = event.target.sender.piece(other.envelope)
        if before and before.author == piece.author:
            gap = _sent_at(event, piece) - _sent_at(other, before)
            return before.is_long and gap <= SECONDS_BETWEEN_PIECES
    return False


def _sent_at(event: Delivery, piece: wire.Piece) -> float:
    return piece.sent_at or event.created_at.timestamp()


def _around(event: Delivery) -> QuerySet[Delivery]:
    """The events of its chat that arrived at about its time."""
    period = (event.created_at - ARRIVAL_SPREAD, event.created_at + ARRIVAL_SPREAD)
    same_chat = Delivery.objects.filter(target=event.target_id, natural_key=event.natural_key)
    return same_chat.filter(workspace=event.workspace_id, created_at__range=period).defer("body")
