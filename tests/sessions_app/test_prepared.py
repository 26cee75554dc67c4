"""A prepared statement gives what the ORM gives."""

from datetime import timedelta

import pytest
from django.db import IntegrityError, transaction
from django.forms import model_to_dict
from django.utils import timezone

from sessions_app import prepared
from sessions_app.models import Message, Session
from tests.factories import SessionFactory

PACKED = "wörd %s " * 1000


@prepared.query
def messages_since(session_id, moment):
    rows = Message.objects.filter(session=session_id, created_at__gte=moment)
    return rows.select_related("session").defer("kind").order_by("id")


@prepared.query
def contents_of(session_id):
    return Message.objects.filter(session=session_id).values_list("metadata", "content")


def test_rows_are_stored_and_read_as_the_orm_does(user, django_assert_num_queries):
    session, other = SessionFactory.create_batch(2, workspace=user.workspace)
    since = timezone.now() - timedelta(seconds=1)
    made = [
        Message(session=session, role="user", content=f"{PACKED}{n}", metadata={"n": [n, None]})
        for n in range(2 * prepared.ROWS_AT_ONCE + 1)
    ]
    prepared.insert(*made)
    expected = [*map(model_to_dict, made)]
    assert [*map(model_to_dict, session.messages.order_by("id"))] == expected

    with django_assert_num_queries(1):
        found = messages_since(session.pk, since)
        assert (found[0].session, found[0].session.created_at) == (session, session.created_at)
    assert found[0].get_deferred_fields() == {"kind"}
    assert [*map(model_to_dict, found[:2])] == expected[:2]
    assert contents_of(session.pk)[0] == ({"n": [0, None]}, f"{PACKED}0")
    assert messages_since(other.pk, since) == []
    assert messages_since(session.pk, since + timedelta(hours=1)) == []


def test_an_update_changes_only_the_rows_that_match(user):
    session, other = SessionFactory.create_batch(2, workspace=user.workspace, summarised_until=2)
    where = {"pk": session.pk, "workspace": user.workspace}
    assert prepared.update(Session, where, {"sources": ["é"]}, add={"summarised_until": 3}) == 1
    assert prepared.update(Session, where | {"name": "another"}, {"sources": []}) == 0
    rows = Session.objects.in_bulk()
    assert (rows[session.pk].sources, rows[session.pk].summarised_until) == (["é"], 5)
    assert rows[other.pk].summarised_until == 2


def test_a_failed_write_spoils_its_transaction(user):
    session = SessionFactory(workspace=user.workspace)
    with transaction.atomic():
        with pytest.raises(IntegrityError):
            prepared.insert(session)
        assert transaction.get_rollback()
