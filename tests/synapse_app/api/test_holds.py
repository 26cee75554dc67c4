import pytest

from agents.scripted import skip
from tests import acts
from tests.rest import client_of, refusal

URL = "/synapse-holds"


@pytest.fixture
def held(target):
    """An event that came while no model was configured."""
    return acts.react(target)


def test_held_events_are_counted_by_reason(user, held):
    assert client_of(user).get(URL).json() == {"no_model": 1, "budget": 0, "loop": 0}


def test_resuming_is_refused_while_there_is_still_no_model(user, held):
    assert refusal(client_of(user).post(f"{URL}/resume")) == (409, "no_model")


def test_resumed_events_go_on(user, held, model):
    assert client_of(user).post(f"{URL}/resume").json() == {"resumed": 1}
    model.queue(skip())
    acts.work(held)
    assert held.reason == "dispatcher_skip"


def test_only_events_held_for_the_given_reason_are_discarded(user, held):
    api = client_of(user)
    assert api.post(f"{URL}/discard", {"reason": "budget"}).json() == {"discarded": 0}
    assert refusal(api.post(f"{URL}/discard", {"reason": ""})) == (400, "invalid")
    assert api.post(f"{URL}/discard", {"reason": "No_Model"}).json() == {"discarded": 1}
    held.refresh_from_db()
    assert held.status == "discarded"
