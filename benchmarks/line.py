"""Counts the statements of a run's end. It runs inside `manage.py shell`, with no worker."""

import json

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from sessions_app.conversations import conversations
from sessions_app.models import Run, Session, Workspace
from sessions_app.queue.leases import Lease
from sessions_app.runs import lifecycle
from synapse_app.models import Delivery, Target
from synapse_app.targets import targets


def measure() -> None:
    workspace = Workspace.objects.get()
    target = targets.create(workspace=workspace, token_ref="Chat")
    print(json.dumps([_statements(target, waiting) for waiting in (200, 2000)]))


def _statements(target: Target, waiting: int) -> int:
    workspace = target.workspace
    with conversations.enter(workspace_id=workspace.pk, key=f"line of {waiting}") as conversation:
        session = Session.objects.create(
            workspace=workspace, profile_id="assistant", conversation=conversation
        )
        lease = Lease(lifecycle.start(session=session, unattended=True, holder="bench"))
        fields = {"status": "waiting", "reason": "busy", "routed_at": timezone.now()}
        Delivery.objects.bulk_create(
            Delivery(workspace=workspace, target=target, conversation=conversation, **fields)
            for _ in range(waiting)
        )
    with CaptureQueriesContext(connection) as captured, conversations.lock(session):
        lifecycle.end(lease, status=Run.Status.FINISHED)
    assert Delivery.objects.filter(conversation=conversation, due_at__isnull=False).count() == 1
    return len(captured)
