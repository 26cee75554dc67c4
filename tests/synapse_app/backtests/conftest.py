import pytest

from tests.synapse_app.backtests.scenes import obedient


@pytest.fixture
def model(model):
    model.script = obedient
    return model
