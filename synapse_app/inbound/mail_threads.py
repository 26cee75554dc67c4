"""Turns fetched mail into events, and keeps an answer in the thread of the mail that it answers."""

from functools import reduce
from operator import or_

from django.db.models import Q

from agents.drivers.imap import RawMail
from synapse_app import wire
from synapse_app.models import Delivery, Target
from synapse_app.outbound.mails import digest_of, mark_of
from synapse_app.wire.mail import KEY_PREFIX


def events_of(mails: list[RawMail], *, target: Target, folder: str) -> list[wire.Event]:
    events: list[wire.Event] = []

    def known_thread(message_ids: list[str]) -> str:
        digests = [*map(digest_of, message_ids)]
        # A range, since SQLite uses no index for `startswith`.
        named = (Q(event_id_digest__range=(each, each.ljust(64, "f"))) for each in digests)
        stored = Delivery.objects.filter(
            reduce(or_, named), workspace=target.workspace_id, target=target
        )
        known = [(event.event_id, event.natural_key) for event in reversed(events)]
        known += stored.order_by("-id").values_list("event_id", "natural_key")
        # Where two mails share a Message-ID, the first one counts.
        keys = {digest_of(event_id): key for event_id, key in known}
        return next((keys[each] for each in digests if each in keys), "").removeprefix(KEY_PREFIX)

    for mail in mails:
        event = wire.Mail().read(
            mail.content,
            size=mail.size,
            folder=folder,
            missing=mail.missing,
            own_mark=mark_of(target.workspace_id),
            known_thread=known_thread,
        )
        events.append(event)
    return events
