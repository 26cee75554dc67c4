"""What senders, users and the passing of time do to navi in a test."""

import json
import re
import uuid

from django.utils import timezone

from agents.scripted import Answer, call, route
from sessions_app.consent import approvals
from sessions_app.conversations import chat
from sessions_app.models import Backoff
from sessions_app.providers import outages
from sessions_app.queue import jobs, leases
from sessions_app.queue.lanes import Lane
from synapse_app import wire
from synapse_app.inbound import gateway
from synapse_app.models import Delivery, Poller
from synapse_app.preferences import user_settings
from tests.stack import eventually

LATER = Answer("tool_use_failed", status=400, headers={"Retry-After": "600"})
"""A model's answer that makes this one event wait, while the model works for all others."""


def configure(user, **fields):
    return user_settings.update(workspace=user.workspace, editor=user, **fields)


def post(target, body, *, name=None):
    """Send signed bytes, or a value as JSON, to the gateway."""
    if not isinstance(body, bytes):
        body = json.dumps(body).encode()
    headers = target.sender.sign(body, target.secret, target.options)
    return gateway.receive(name or str(target.pk), wire.Request(headers, body))


def send(target, payload=None, *, event_type="todo.created", **envelope):
    """Have a hub event acknowledged, and return its delivery."""
    defaults = {"event_id": str(uuid.uuid4()), "event_type": event_type, "payload": payload or {}}
    response = post(target, defaults | envelope)
    assert response.status == 200, response.body
    return Delivery.objects.latest("id")


def work(*rows):
    """Do all due work as a worker would, then read these rows afresh."""
    queues = [queue for queue in jobs.queues().values() if queue.lane is not Lane.LONG_POLL]
    while lease := next(filter(None, (leases.claim(q, holder="test") for q in queues)), None):
        while lease := jobs.perform(lease):
            pass
    for row in rows:
        row.refresh_from_db()


def react(target, payload=None, **envelope):
    delivery = send(target, payload, **envelope)
    work(delivery)
    return delivery


def handled(target, payload=None, **envelope):
    """Send an event, and wait until a live worker has ended or held it."""
    rows = Delivery.objects.filter(pk=send(target, payload, **envelope).pk)
    return eventually(rows.exclude(status__in=["accepted", "waiting", "running"]).first, timeout=90)


def decide(approval, decision):
    """Answer an approval in the app, as its workspace's first owner."""
    owner = approval.workspace.memberships.filter(role="owner").earliest("id")
    approvals.decide(approval=approval, decision=decision, by=owner, via="app")


def skip_waits():
    """Make every row that is waiting for a time due now."""
    for model in jobs.queues():
        model.objects.filter(due_at__isnull=False).update(due_at=timezone.now())
    Backoff.objects.update(until=timezone.now())
    outages.try_now()


def results_of(model, user, *calls, profile_id="assistant"):
    """Have the agent make these tool calls in a chat, one a turn, and return their results."""
    session = chat.create(workspace=user.workspace, profile_id=profile_id)
    model.queue(*calls, "Done.")
    chat.send(session=session, content="Go ahead.")
    work()
    return [result.content for result in session.messages.filter(role="tool")]


def pass_the_model_test(prompt):
    """A script for a model that does what `doctor` and the checklist ask of it."""
    if prompt.is_dispatch:
        return route()
    code = re.search(r"The code is (\d+)", prompt.last)
    return call("submit_code", code=code[1]) if code else call("get_code")


def poll(*rows):
    """Have each poller fetch once, then do the work that came of it."""
    for pk in Poller.objects.exclude(due_at=None).values_list("pk", flat=True):
        Poller.objects.filter(pk=pk).update(due_at=timezone.now())
        jobs.perform(leases.claim_row(jobs.queues()[Poller], pk, holder="test"))
    work(*rows)


def told(user):
    """The user's notifications, oldest first."""
    return list(user.workspace.notifications.order_by("id").values_list("message", flat=True))
