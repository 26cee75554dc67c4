import pytest

from sessions_app.notifications import devices
from sessions_app.on_call import rota
from tests.factories import member_of
from tests.servers.push_service import push_service


@pytest.fixture
def push(settings):
    settings.NAVI_PUSH_ALLOW_PRIVATE = True
    with push_service() as server:
        yield server


@pytest.fixture
def crew(team, push):
    """Three responders, by name, each with a phone. The team's owner has none."""
    people = {name: member_of(team, "responder", username=name) for name in ("ann", "bob", "cem")}
    for person in people.values():
        browser = push.subscription(person.username)
        devices.subscribe(user=person, endpoint=browser["endpoint"], **browser["keys"])
    return people


@pytest.fixture
def on_call(team, crew):
    """Ann is on call. After a minute the next is woken, and two minutes later everyone."""
    steps = [{"after_seconds": 60, "to": "next"}, {"after_seconds": 120, "to": "everyone"}]
    rota.configure(workspace=team, rota=[*crew], handover="", escalation=steps)
