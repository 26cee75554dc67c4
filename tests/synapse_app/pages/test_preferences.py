import re

import pytest

from agents.messages import Usage
from sessions_app.accounts import usage
from synapse_app.preferences import user_settings
from tests import acts

PAGE = "/app/settings"
FIELDS = {
    "reactions_enabled": True,
    "reaction_session_ttl_minutes": 0,
    "when_busy": "queue",
    "completion_notify": "never",
    "daily_token_budget": 5000,
    "loop_limit_runs": 7,
    "loop_window_minutes": 3,
}


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)


def disabled_choices(client):
    return re.findall(r'value="(\w+)"[^>]* disabled', client.get(PAGE).text)


def test_every_setting_is_saved_and_the_documents_are_left_alone(client, user, hub):
    acts.configure(user, instructions="Keep me.")
    assert disabled_choices(client) == []
    client.post(PAGE, FIELDS | {"push_target": "synapse", "token_ceiling": 1})
    expected = FIELDS | {"push_target": "synapse", "instructions": "Keep me."}
    assert (expected | {"token_ceiling": None}).items() <= vars(
        user_settings.of(user.workspace)
    ).items()


def test_without_a_source_the_hub_options_are_disabled_explained_and_refused(client, user):
    assert disabled_choices(client) == ["app_synapse", "synapse"]
    page = client.post(PAGE, FIELDS | {"push_target": "synapse"}).text
    assert "SYNAPSE_SOURCE_API_KEY" in page
    assert "Synapse is not set up" in page
    assert user_settings.of(user.workspace).push_target == "app"


def test_a_stored_hub_choice_survives_a_save_without_a_source(client, user):
    acts.configure(user, push_target="app_synapse")
    client.post(PAGE, FIELDS)
    stored = user_settings.of(user.workspace)
    assert (stored.push_target, stored.when_busy) == ("app_synapse", "queue")


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"daily_token_budget": 9001}, "ceiling of 9,000 tokens"),
        ({"loop_limit_runs": 0}, "greater than or equal to 1"),
        ({"reaction_session_ttl_minutes": 10**12}, "less than or equal to"),
    ],
)
def test_a_value_past_a_limit_saves_nothing_and_loses_nothing(client, user, wrong, message):
    acts.configure(user, token_ceiling=9000)
    response = client.post(PAGE, FIELDS | wrong)
    assert message in str(response.context["form"].errors)
    assert 'name="loop_window_minutes" value="3"' in response.text
    assert user_settings.of(user.workspace).when_busy == "new_session"


def test_todays_spend_is_shown_against_what_the_ceiling_allows(client, user):
    acts.configure(user, token_ceiling=9000)
    spent = Usage(model="m", prompt_tokens=1000, completion_tokens=200, cost=0.25, seconds=1)
    usage.record(workspace=user.workspace, usage=spent, unattended=True)
    page = client.get(PAGE).text
    assert "1.2k of 9k" in page
    assert "$0.25" in page
