import pytest
from django.db import connection

from agents.scripted import route
from sessions_app.conversations import chat
from synapse_app.history import index, purge
from synapse_app.models import DeletedWords
from tests import acts
from tests.factories import RuleFactory
from tests.navi_project.commands import manage
from tests.rest import client_of, listed

pytestmark = pytest.mark.django_db(transaction=True)

# One n-gram, in a script of its own, since FTS5 leaves out what one shares with the one before it.
SECRET, KEPT = "ᚠᚢᚦ", "keptword"


def stored():
    """The bytes of both indexes."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            query = "SELECT block FROM {0}_fts_data UNION ALL SELECT term FROM {0}_fts_idx"
        else:
            cursor.execute("CHECKPOINT")
            query = "SELECT pg_read_binary_file(pg_relation_filepath('{0}_gin'))"
        tables = ("synapse_app_deliverywords", "synapse_app_messagewords")
        cursor.execute(" UNION ALL ".join(map(query.format, tables)))
        return b"".join(bytes(block) for (block,) in cursor.fetchall())


def indexed(target, text):
    event = acts.react(target, {"text": text})
    index.catch_up()
    return event


@pytest.fixture(autouse=True)
def ignoring(target):
    RuleFactory(workspace=target.workspace, action="ignore")


def test_deleted_words_leave_the_index_and_the_others_stay(target, user, model, monkeypatch):
    monkeypatch.setattr(purge, "PAGES_AT_ONCE", 1)
    session = chat.create(workspace=user.workspace)
    model.queue("Noted.")
    chat.send(session=session, content=SECRET)
    acts.work()
    event = indexed(target, SECRET)
    filler = " ".join(f"{number}{KEPT}" for number in range(2000))
    kept = [indexed(target, f"{KEPT} {filler}").pk for _ in range(6)]
    event.delete()
    session.delete()
    assert stored().count(SECRET.encode()) >= 2
    purge.purge()
    assert SECRET.encode() not in stored()
    assert listed(client_of(user), f"/synapse-deliveries?q={KEPT}") == kept[::-1]
    assert not DeletedWords.objects.exists()


def test_prune_needs_no_worker_to_do_so(target):
    indexed(target, SECRET)
    assert SECRET.encode() in stored()
    manage("prune", "--days", 0)
    assert SECRET.encode() not in stored()


@pytest.mark.parametrize("replayed", [False, True])
def test_an_answer_leaves_its_events_index_with_its_session(target, user, model, replayed):
    api = client_of(user)
    user.workspace.rules.all().delete()
    model.queue(route(), SECRET, route(), "Something else.")
    event = indexed(target, KEPT)
    answered_in = event.session_id
    if replayed:
        api.post(f"/synapse-deliveries/{event.pk}/replay")
        acts.work()
        index.catch_up()
    purge.purge()

    assert api.delete(f"/sessions/{answered_in}").status_code == 204
    purge.purge()
    index.catch_up()

    assert SECRET.encode() not in stored()
    assert listed(api, f"/synapse-deliveries?q={SECRET}") == []
    assert listed(api, f"/synapse-deliveries?q={KEPT}") == [event.pk]


def test_a_search_finds_new_events_without_writing_to_the_index(target, user):
    event = acts.react(target, {"text": SECRET})
    assert listed(client_of(user), f"/synapse-deliveries?q={SECRET}") == [event.pk]
    assert SECRET.encode() not in stored()
