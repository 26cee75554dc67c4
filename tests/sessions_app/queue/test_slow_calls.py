"""No transaction is open, and no pooled connection held, while navi waits for somebody else."""

import pytest
from django.db import DataError, connection, connections, transaction

from agents.scripted import call, route
from sessions_app.models import WorkerProcess
from synapse_app.targets import bots
from tests import acts
from tests.servers.bot_api import update

pytestmark = pytest.mark.django_db(transaction=True)
pooled = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no pool")


@pytest.fixture
def held():
    """Tells what the test's own thread holds. The servers' threads call it too."""
    database = connections["default"]

    def what():
        if database.in_atomic_block:
            return "a transaction"
        return "a connection" if database.vendor == "postgresql" and database.connection else None

    return what


def test_nothing_is_held_across_a_model_tool_or_transport_call(user, model, telegram, held):
    seen, act = [], telegram.act
    replies = iter([route(), call("reply", text="Hi"), call("notify", message="Told"), "Done."])
    model.script = lambda prompt: seen.append(("model", held())) or next(replies)
    telegram.act = lambda method, request: seen.append((method, held())) or act(method, request)

    bots.connect(workspace=user.workspace, token=telegram.token, owner_id=7, mode="polling")
    telegram.updates.append(update(7))
    acts.poll()

    answer, notification = (message["text"].splitlines() for message in telegram.messages)
    assert (answer, notification[1]) == (["Hi"], "Told")
    assert {name for name, _ in seen} >= {"model", "getMe", "getUpdates", "sendMessage"}
    assert [each for each in seen if each[1]] == []


@pooled
def test_a_connection_goes_back_however_its_use_ends(held):
    rows = WorkerProcess.objects.all()
    rows.create(name="one", concurrency=1, seen_at="2027-01-01T00:00Z")
    assert not held()

    unfinished = rows.iterator()
    assert (next(unfinished).name, held()) == ("one", None)

    with pytest.raises(DataError):
        rows.update(name="long" * 100)
    assert not held()

    with pytest.raises(DataError), transaction.atomic():
        rows.update(name="long" * 100)
    assert not held()

    in_hooks = []
    with transaction.atomic():
        transaction.on_commit(lambda: in_hooks.append((held(), rows.count())))
        transaction.on_commit(lambda: in_hooks.append((held(), rows.count())))
    transaction.on_commit(lambda: in_hooks.append((held(), rows.count())))
    assert in_hooks == [(None, 1)] * 3


@pooled
def test_an_open_cursor_keeps_its_connection_through_other_work(held):
    with connection.cursor() as cursor:
        with transaction.atomic():
            WorkerProcess.objects.count()
        cursor.execute("SELECT 1")
        assert (cursor.fetchone(), held()) == ((1,), "a connection")
    assert not held()
