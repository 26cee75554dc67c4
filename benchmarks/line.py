"""Counts the statements of a run's end. It runs inside `manage.py shell`, with no worker."""

import json

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from sessions_app.conversations import conversations
from sessions_app.models import Run, Session, User
from sessions_app.queue.leases import Lease
from sessions_app.runs import lifecycle
from synapse_app.models import Delivery, Target
from synapse_app.targets import targets


def measure() -> None:
    user = User.objects.get()
    target = targets.create(user=user, token_ref="Chat")
    print(json.dumps([_statements(target, waiting) for waiting in (200, 2000)]))


def _statements(target: Target, waiting: int) -> int:
    user = target.user
    with conversations.enter(user_id=user.pk, key=f"line of {waiting}") as conversation:
        session = Session.objects.create(
            user=user, profile_id="assistant", conversation=conversation
        )
        lease = Lease(lifecycle.start(session=session, unattended=True, holder="bench"))
        fields = {"status": "waiting", "reason": "busy", "routed_at": timezone.now()}
        Delivery.objects.bulk_create(
            Delivery(user=user, target=target, conversation=conversation, **fields)
            for _ in range(waiting)
        )
    with CaptureQueriesContext(connection) as captured, conversations.lock(session):
        lifecycle.end(lease, status=Run.Status.FINISHED)
    assert Delivery.objects.filter(conversation=conversation, due_at__isnull=False).count() == 1
    return len(captured)
