"""Each route of the API that writes leaves an entry in the audit trail, or is named here.

test_forms.py holds every form to the same, in the app and in admin.
"""

import re
from unittest.mock import patch

import pytest
from drf_spectacular.generators import SchemaGenerator

from sessions_app.api import unknown_names
from sessions_app.workspaces import audit
from tests import trail
from tests.belongings import MARK, fill, furnished, undone
from tests.factories import member_of
from tests.rest import client_of
from tests.test_isolation import pointing_at, rows

pytestmark = pytest.mark.once

LEAVES_NONE = {
    r"(POST|PATCH) /sessions": "A chat is its own record, and names who wrote what.",
    r"POST /notifications/read": "What somebody has read is their own affair.",
    r"POST /.*/test$|POST /ssh-host-keys": "It only looks.",
    r"POST /synapse-backtests(/{id}/(start|cancel))?$": "A draft changes nothing until saved.",
    r"POST /synapse-batches/": "The events go ahead as they would have later.",
    r"POST /(connections|channels)/{id}/pair": "The entry comes when its code is used.",
}
NEEDS_MORE_THAN_A_BODY = {
    r"POST /(invitations/accept|telegram-bots|channels/{id}/confirm|synapse-deliveries/replay)",
    r"DELETE /(connections|channels)/{id}/pair",
    r"(POST|DELETE) /connections/{id}/authorize",
    r"POST /synapse-(settings/versions/|holds/resume)",
}
"""These are tried in sessions_app/workspaces/test_audit.py, or with their own features."""

BODIES = {
    "POST /channels": {"kind": "apprise", "config": {"url": "json://127.0.0.1:9"}},
    "PUT /config": {"instructions": "New"},
    "POST /connections": {"kind": "http", "name": "a", "config": {"url": "http://127.0.0.1:9"}},
    "POST /erasures": {"q": '"The model is failing"', "confirm": True},
    "POST /exports": {},
    "POST /grants": {"tool": "synapse_instructions"},
    "POST /invitations": {"role": "viewer"},
    "PATCH /members/{username}": {"role": "viewer"},
    "POST /notes": {"text": "New"},
    "PATCH /notes/{id}": {"text": "New"},
    "PUT /on-call": {"rota": [MARK], "escalation": [{"after_seconds": 61, "to": "everyone"}]},
    "POST /on-call/overrides": {
        "username": MARK,
        "starts_at": "2040-01-01T00:00Z",
        "ends_at": "2040-01-02T00:00Z",
    },
    "POST /shares": {"source": "notes", "audience": "chat:tg:43"},
    "POST /synapse-deliveries/{id}/review": {"wanted": False},
    "POST /synapse-expectations": {"name": "New", "every_seconds": 600},
    "POST /synapse-rules": {"action": "ignore"},
    "POST /synapse-schedules": {"name": "New", "cron": "0 8 * * *"},
    "PUT /synapse-settings": {"completion_notify": "never"},
}
"""For a route on which neither of the two general bodies has an effect."""


@pytest.fixture
def things(db, model, settings):
    with furnished(model, settings, shared=True) as things:
        member_of(things["workspace"], "owner")
        yield things


def writing_routes():
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    labels = (f"{method.upper()} {path}" for path in paths for method in paths[path])
    return [label for label in labels if not re.match(r"GET|POST /webhooks/", label)]


@patch.object(unknown_names, "refuse", lambda request: None)
def faults(things, labels):
    client, before, found = client_of(things["user"], things["workspace"]), rows(), []
    browser = things["browser"] | {"endpoint": things["browser"]["endpoint"] + "-new"}
    general = [{"name": "new", "confirm": True}, pointing_at(things) | browser]
    for label in labels:
        method, route = label.split()
        path = re.sub(r"{(\w+)}", lambda match, route=route: fill(match[1], route, things), route)
        for body in [BODIES[label]] if label in BODIES else general:
            with undone():
                answer = getattr(client, method.lower())(path, body)
                after = rows()
            if models := trail.unrecorded(before, after):
                found.append(f"{label} changes {', '.join(models)} with no entry")
            if trail.is_recorded(before, after):
                break
        else:
            if not any(re.match(each, label) for each in (*LEAVES_NONE, *NEEDS_MORE_THAN_A_BODY)):
                found.append(f"{label} answers {answer.status_code} and leaves no entry")
    return found


def test_each_writing_route_leaves_an_entry(things):
    found = faults(things, writing_routes())
    assert not found, "\n".join(found)


def test_a_route_that_forgot_would_be_caught(things, monkeypatch):
    monkeypatch.setattr(audit, "record", lambda *args, **details: None)
    found = faults(things, ["DELETE /synapse-rules/{id}"])
    assert "DELETE /synapse-rules/{id} changes Rule with no entry" in found


def test_the_trail_of_a_busy_workspace_holds_no_text_of_an_event_or_a_note(things):
    entries = things["workspace"].audit_entries.values_list("action", "subject", "details")
    quoting = {action for action, *shown in entries if MARK in str(shown)}
    # The mark is also the name of the person, and of each part of the set-up.
    made_of_words = ("approval", "call", "event", "grant", "note", "pin", "schedule", "session")
    assert {action for action in quoting if action.startswith(made_of_words)} == set()
    assert {"note.changed", "approval.requested", "pin.created"} <= {each[0] for each in entries}
