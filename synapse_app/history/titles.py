"""Gives titles to the events that were stored before there were any, behind the acks."""

import time

from sessions_app import locks
from sessions_app.models import Session
from synapse_app.models import Delivery

AT_ONCE = 200
SECONDS_AT_A_TIME = 0.2


def catch_up() -> None:
    """A chore. The newest go first, since lists begin with them."""
    deadline, titled = time.monotonic() + SECONDS_AT_A_TIME, []
    untitled = Delivery.objects.filter(title="").order_by("-id")
    events = Delivery.objects.select_related("target").defer("body")
    for pk in untitled.values_list("pk", flat=True)[:AT_ONCE]:
        # One at a time, because an envelope can take megabytes.
        if event := events.filter(pk=pk).first():
            event.title = event.target.sender.title(event.envelope)
            began = None if event.continued else event.session_id
            titled.append((pk, event.title, began, event.telling_title))
        if time.monotonic() > deadline:
            break
    if titled:
        with locks.writing():
            for pk, title, session_id, session_title in titled:
                Delivery.objects.filter(pk=pk).update(title=title, to_index=True)
                if session_id:
                    Session.objects.filter(pk=session_id).update(title=session_title)
