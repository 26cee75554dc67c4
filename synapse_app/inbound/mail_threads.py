"""Turns fetched mail into events, and keeps an answer in the thread of the mail that it answers."""

import threading
from contextlib import nullcontext
from dataclasses import replace
from functools import reduce
from operator import or_

from django.db.models import Q

from agents.drivers.imap import PIECE_BYTES, RawMail
from sessions_app.files import files
from synapse_app import wire
from synapse_app.models import Delivery, Target
from synapse_app.outbound.mails import digest_of, mark_of
from synapse_app.wire.mail import KEY_PREFIX

# While it is read, a mail takes several times its size, so large ones take turns.
_room_for_large = threading.Lock()


def events_of(mails: list[RawMail], *, target: Target, folder: str) -> list[wire.Event]:
    """Their files' bytes are in the storage by then. Raises StorageFailed."""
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

    def event_of(mail: RawMail) -> wire.Event:
        event = wire.Mail().read(
            mail.content.read(),
            size=mail.size,
            folder=folder,
            missing=mail.missing,
            own_mark=mark_of(target.workspace_id),
            known_thread=known_thread,
        )
        return replace(event, files=[*map(files.put_away, event.files)])

    for mail in mails:
        with mail.content, _room_for_large if mail.size > PIECE_BYTES else nullcontext():
            events.append(event_of(mail))
    return events
