"""Turns fetched mail into events, and keeps an answer in the thread of the mail that it answers."""

from agents.drivers.imap import RawMail
from synapse_app import wire
from synapse_app.models import Delivery, Target
from synapse_app.wire.mail import KEY_PREFIX


def events_of(mails: list[RawMail], *, target: Target, folder: str) -> list[wire.Event]:
    events: list[wire.Event] = []

    def known_thread(message_ids: list[str]) -> str:
        stored = Delivery.objects.filter(
            workspace=target.workspace_id,
            target=target,
            event_id_digest__in=[*map(Delivery.digest_of, message_ids)],
        )
        # Where two mails share a Message-ID, the first one counts.
        keys = {event.event_id: event.natural_key for event in reversed(events)}
        keys.update(stored.order_by("-id").values_list("event_id", "natural_key"))
        return next((keys[each] for each in message_ids if each in keys), "").removeprefix(
            KEY_PREFIX
        )

    for mail in mails:
        event = wire.Mail().read(
            mail.content,
            size=mail.size,
            folder=folder,
            missing=mail.missing,
            known_thread=known_thread,
        )
        events.append(event)
    return events
