from tests.synapse_app.trust.conftest import world

__all__ = ["world"]
