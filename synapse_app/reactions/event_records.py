"""What an event leaves in a session: a record for people, and a hidden turn for the model."""

from typing import Any

from django.utils import timezone

from agents import prompts
from agents.excerpt import excerpt
from agents.text import clip
from sessions_app.conversations import chat
from sessions_app.models import Message, Session
from synapse_app.models import Delivery

SOURCE = "synapse_event"
EVENTS_KEPT = 20
EXCERPT_LENGTH = 24_000


def write(batch: list[Delivery], *, session: Session | None, profile_id: str) -> Session:
    """Add the events to the session, or to a fresh one."""
    first, fresh = batch[0], session is None
    summaries = [_summary(delivery) for delivery in batch]
    if session is None:
        opening = {name: summaries[0][name] for name in ("event_id", "event_type", "understood")}
        about = opening | {"session_key": first.session_key or None}
        session = Session.objects.create(
            user_id=first.user_id,
            name=chat.session_name(f"Synapse: {first.event_type}"),
            profile_id=profile_id,
            special=True,
            about=first.understood,
            conversation_id=first.conversation_id,
            session_metadata={"synapse": about | {"events": summaries[-EVENTS_KEPT:]}},
        )
    else:
        about = session.session_metadata.setdefault("synapse", {})
        about["events"] = [*about.get("events", ()), *summaries][-EVENTS_KEPT:]
        session.profile_id = profile_id
        session.last_active = timezone.now()
        session.save(update_fields=["session_metadata", "profile_id", "last_active"])

    messages = []
    for delivery, summary in zip(batch, summaries, strict=True):
        names = {name: summary[name] for name in ("delivery_id", "event_id", "event_type")}
        messages += [
            Message(
                session=session,
                role=Message.Role.SYSTEM,
                kind=Message.Kind.EVENT,
                content=delivery.task,
                metadata={"source": SOURCE} | names,
            ),
            Message(
                session=session,
                role=Message.Role.USER,
                content=turn_of(delivery, fresh=fresh and delivery is first),
                is_display=False,
                metadata=names,
            ),
        ]
    Message.objects.bulk_create(messages)
    return session


def turn_of(delivery: Delivery, *, fresh: bool = False) -> str:
    envelope_json = excerpt(delivery.envelope, EXCERPT_LENGTH)
    return prompts.event_turn(task=delivery.task, envelope_json=envelope_json, fresh=fresh)


def _summary(delivery: Delivery) -> dict[str, Any]:
    return {
        "delivery_id": delivery.pk,
        "event_id": clip(delivery.event_id, 500),
        "event_type": clip(delivery.event_type, 500),
        "understood": delivery.understood,
        "received_at": delivery.created_at.isoformat(),
    }
