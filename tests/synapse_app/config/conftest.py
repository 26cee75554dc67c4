import pytest

from sessions_app.accounts import keys
from tests.navi_project.commands import manage
from tests.offline import offline


@pytest.fixture(autouse=True)
def only_our_servers(telegram, model_server, db):
    with offline(telegram.url, model_server.url):
        yield


@pytest.fixture
def apply(admin):
    """Runs `apply_config` on this text."""
    keys.adopt_secret_keys()  # The first command would store them.

    def apply(text, *options, user=admin):
        source = text if isinstance(text, bytes) else text.encode()
        return manage("apply_config", user, "-", *options, stdin=source)

    return apply
