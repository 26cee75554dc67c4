import jsonschema
import pytest
import yaml

from sessions_app.errors import Refusal
from sessions_app.notifications import channels
from synapse_app.config import apply
from synapse_app.config.export import export
from synapse_app.config.schema import schema
from tests.rest import client_of, refusal


def made(by, text, act=apply.apply, **more):
    return [str(change) for change in act(by=by, source=text.encode(), **more).changes]


def test_a_slack_channel_is_a_part_of_the_file(user, team, slack, channel):
    fields = {"min_level": "warning", "config": slack.config | {"private": False}}
    second = channels.create(user=user, workspace=team, kind="slack", **fields)
    channels.create(user=user, kind="slack", name="Not the team's", config=slack.config)
    by = team.memberships.get(user=user)
    text = export(by=by)
    assert "loopback" not in text
    jsonschema.validate(yaml.safe_load(text), schema())
    assert made(by, text, prune=True) == []

    opened = text.replace("      private: false\n", "")
    writer = client_of(user, team, scopes=["write"])
    assert refusal(writer.put("/config", opened, content_type="text/yaml")) == (403, "scope")
    assert made(by, opened) == ["Change the channel “Slack (2)”"]
    second.refresh_from_db()
    assert (second.name, channels.config_of(second).private) == ("Slack", True)

    assert len(made(by, "channels: []", prune=True)) == 2
    variables = {
        f"CHANNEL_{name}_{field.upper()}": slack.config[field]
        for name in ("SLACK", "SLACK_2")
        for field in ("token", "app_token")
    }
    planned = made(by, text, apply.plan, variables=variables)
    assert not team.channels.exists()
    with pytest.raises(Refusal, match=r"Line \d+, token: "):
        made(by, text, variables=variables | {"CHANNEL_SLACK_2_TOKEN": "xoxb-revoked"})
    assert made(by, text, variables=variables) == planned
    assert export(by=by) == text
