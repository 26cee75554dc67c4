from itertools import count

import pytest

from sessions_app.notifications import channels
from tests import acts
from tests.servers.slack import slack_server


@pytest.fixture
def slack(settings):
    with slack_server() as server:
        settings.NAVI_SLACK_API_BASE = server.url
        server.clock = count().__next__  # A second passes between two messages.
        yield server


@pytest.fixture
def channel(user, team, slack):
    """The team's, with its greeting out of the way."""
    made = channels.create(user=user, workspace=team, kind="slack", config=slack.config)
    acts.work()
    slack.messages.clear()
    return made
