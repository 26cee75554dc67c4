import json

import pytest

from agents.drivers.configs import SlackBot
from agents.drivers.slack import Refused, SlackApi
from agents.tools import OutcomeUnknown, ToolError
from tests.servers.website import website


@pytest.fixture
def slack():
    with website() as site:
        yield site


def api(slack):
    return SlackApi(SlackBot(token="xoxb-1"), slack.origin)


def test_no_link_is_fetched_for_a_preview(slack):
    slack.serve("/chat.postMessage", '{"ok": true}')
    api(slack).send_text("C1", "https://stranger.example/secret.png", thread="")
    sent = json.loads(slack.requests[0][3])
    assert (sent["unfurl_links"], sent["unfurl_media"]) == (False, False)


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        ("fatal_error", OutcomeUnknown),
        ("internal_error", OutcomeUnknown),
        ("channel_not_found", Refused),
    ],
)
def test_a_message_may_have_been_posted_if_slack_itself_failed(slack, error, outcome):
    for method in ("chat.postMessage", "auth.test"):
        slack.serve(f"/{method}", json.dumps({"ok": False, "error": error}))
    with pytest.raises(ToolError, match=error) as posting:
        api(slack).send_text("C1", "Hi", thread="")
    with pytest.raises(ToolError, match=error) as asking:
        api(slack).whoami()
    assert (posting.type, asking.type) == (outcome, Refused if outcome is Refused else ToolError)
