import pytest

from sessions_app.notifications import inbox
from tests.rest import client_of, listed, queries_of


@pytest.fixture
def notes(user):
    levels = ["info", "warning", "intervention"]
    return [
        inbox.create(workspace_id=user.workspace.pk, message=level, level=level) for level in levels
    ]


def test_notifications_come_newest_first_and_can_be_filtered(user, notes):
    api = client_of(user)
    assert listed(api, "/notifications", "message") == ["intervention", "warning", "info"]
    assert listed(api, "/notifications?level=Warning&read=false", "message") == ["warning"]


def test_some_or_all_are_marked_read_and_unread_again(user, notes):
    api, first = client_of(user), notes[0].pk
    assert api.post("/notifications/read", {"ids": []}).json() == {"unread": 3}
    assert api.post("/notifications/read", {"ids": [first]}).json() == {"unread": 2}
    assert listed(api, "/notifications?read=true") == [first]
    assert api.post("/notifications/read").json() == {"unread": 0}
    assert api.post("/notifications/read", {"ids": [first], "read": False}).json() == {"unread": 1}


def test_another_users_ids_mark_nothing(user, admin, notes):
    client_of(admin).post("/notifications/read", {"ids": [note.pk for note in notes]})
    assert inbox.unread_count(user.memberships.get()) == 3


def test_the_list_makes_a_constant_number_of_queries(user, notes):
    api = client_of(user)
    assert len(queries_of(api, "/notifications")) == len(queries_of(api, "/notifications?limit=1"))
