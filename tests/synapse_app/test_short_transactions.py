"""On SQLite every ack waits for the write lock, so no long work is done under it."""

from contextlib import contextmanager

import pytest
from django.db import connection

from agents.scripted import call, route
from sessions_app import bulk
from sessions_app.accounts import removal
from synapse_app.clock import expectations
from synapse_app.limits import holds
from synapse_app.models import Delivery
from tests import acts


@contextmanager
def statements_on_events(verb):
    """For each such statement, the transaction that it was made in, if any."""
    outer, found = len(connection.atomic_blocks), []

    def note(execute, sql, *rest):
        if sql.startswith(verb) and f'"{Delivery._meta.db_table}"' in sql:
            found.append(next(iter(connection.savepoint_ids[outer - 1 :]), None))
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield found


@pytest.fixture
def events(target, monkeypatch):
    monkeypatch.setattr(bulk, "ROWS_AT_ONCE", 2)
    return [acts.react(target, {"n": n}) for n in range(6)]


def test_a_new_expected_event_reads_history_outside_the_lock(user, events):
    expected = expectations.create(
        workspace=user.workspace, name="First", cron="0 0 1 1 *", condition="payload.n == `0`"
    )
    with statements_on_events("SELECT") as transactions:
        acts.work(expected)
    assert expected.last_seen_at == events[0].created_at
    assert set(transactions) == {None}


def test_history_is_searched_outside_the_lock(user, events, model):
    with statements_on_events('SELECT "synapse_app_delivery"."event_type"') as transactions:
        acts.results_of(model, user, call("search_history", query="todo"))
    assert set(transactions) == {None}


def test_held_events_are_discarded_in_steps(user, events):
    with statements_on_events("UPDATE") as transactions:
        assert holds.discard(workspace=user.workspace) == 6
    assert len(set(transactions)) == 3


def test_an_accounts_events_are_deleted_in_steps(user, events):
    with statements_on_events("DELETE") as transactions:
        removal.delete(user=user)
    assert (len(set(transactions)), Delivery.objects.count()) == (3, 0)


def test_a_search_that_was_interrupted_is_made_again_unasked(target, model):
    model.queue(route(), call("search_history"), acts.LATER, call("search_history"), "Done.")
    event = acts.react(target)
    event.run.tool_calls.update(status="interrupted")
    acts.skip_waits()
    acts.work(event)
    assert (event.status, event.run.calls_made) == ("finished", 2)
