import pytest
from django.db import connection

from agents.scripted import route
from tests import acts
from tests.rest import client_of


@pytest.mark.parametrize("length", [10, 5_000, 20_000, 49_000, 60_000])
def test_an_event_of_any_length_is_read_back_whole_and_found(target, model, length):
    model.queue(route(), "Done.")
    payload = {"text": ("Привет 🙂 " * length)[:length] + " zanzibar"}
    delivery = acts.react(target, payload)
    api = client_of(target.workspace.person)
    assert api.get(f"/synapse-deliveries/{delivery.pk}").data["envelope"]["payload"] == payload
    assert len(api.get("/synapse-deliveries?q=zanzibar").data["results"]) == 1
    turn = api.get(f"/sessions/{delivery.session_id}").data["context"][1]["content"]
    assert "Привет 🙂" in turn
    assert model.requests[-1].last.endswith(turn)


def test_a_wordy_event_and_its_turn_take_a_fraction_of_their_length(target, model):
    model.queue(route(), "Done.")
    acts.react(target, {"text": "The disk is full. " * 1000})
    size = "length" if connection.vendor == "sqlite" else "pg_column_size"
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {size}(envelope_json) FROM synapse_app_delivery "
            f"UNION SELECT {size}(content) FROM sessions_app_message"
        )
        assert max(length for (length,) in cursor.fetchall()) < 2000
