"""Members who act in the same instant, each on a database connection of their own."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from agents.scripted import call, route
from sessions_app.models import ToolCall
from sessions_app.notifications import inbox
from tests import acts
from tests.factories import TargetFactory
from tests.rest import client_of

pytestmark = pytest.mark.django_db(transaction=True)

ROUNDS = 5


def at_once(*deeds):
    start = Barrier(len(deeds))

    def do(deed):
        start.wait()
        try:
            return deed()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(deeds)) as threads:
        return list(threads.map(do, deeds))


def posts(team, crew, path, body=None):
    clients = [client_of(person, team) for person in crew.values()]
    return [lambda client=client: client.post(path, body) for client in clients]


def test_members_who_allow_at_once_cause_one_call(team, crew, on_call, model):
    target = TargetFactory(workspace=team)
    for n in range(ROUNDS):
        model.queue(route(), call("synapse_instructions", op="update", content=f"{n}"), "Done.")
        acts.react(target)
        approval = team.approvals.get(status="pending")

        answers = at_once(*posts(team, crew, f"/approvals/{approval.pk}", {"decision": "allow"}))
        acts.work()

        won, *lost = sorted(answers, key=lambda answer: answer.status_code)
        assert [answer.status_code for answer in (won, *lost)] == [200, 409, 409]
        assert all(f"Answered by {won.data['decided_by']}" in answer.text for answer in lost)
    assert ToolCall.objects.filter(status="done").count() == ROUNDS
    assert team.instruction_versions.count() == ROUNDS
    assert team.audit_entries.filter(action="approval.allowed").count() == ROUNDS


def test_of_those_who_acknowledge_as_a_step_falls_due_one_wins(team, crew, on_call, clock):
    for _ in range(ROUNDS):
        page = inbox.create(workspace_id=team.pk, message="Down", level="intervention")
        clock.advance(seconds=61)

        *answers, _ = at_once(
            *posts(team, crew, f"/notifications/{page.pk}/acknowledge"), acts.work
        )

        assert sorted(answer.status_code for answer in answers) == [200, 409, 409]
        page.escalation.refresh_from_db()
        assert page.escalation.due_at is None
    assert team.audit_entries.filter(action="notification.acknowledged").count() == ROUNDS
