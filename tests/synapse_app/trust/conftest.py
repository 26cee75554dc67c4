import pytest

from tests.servers.website import website
from tests.synapse_app.trust.world import World


@pytest.fixture
def world(admin, model, telegram):
    with website() as site:
        yield World(admin, model, telegram, site)
