import json

import pytest
from django.core.management import CommandError, call_command

from synapse_app.backtests import pins
from synapse_app.models import Backtest
from synapse_app.routing import rulebook
from tests import acts
from tests.rest import client_of
from tests.synapse_app.backtests.scenes import obedient


@pytest.fixture(autouse=True)
def pinned(model, target):
    model.script = obedient
    pins.pin(delivery=acts.react(target, event_type="deploy\x1b", event_id=7), action="react")
    model.requests.clear()


@pytest.fixture
def backtest(user, tmp_path):
    def backtest(*arguments, **files):
        for option, text in files.items():
            (tmp_path / option).write_bytes(text.encode())
            arguments += (f"--{option.replace('_', '-')}", str(tmp_path / option))
        call_command("backtest", user.username, *arguments)

    return backtest


def test_it_succeeds_while_the_pins_hold_and_does_no_other_work(backtest, target, capsys):
    waiting = acts.send(target)
    backtest(instructions="Be brief.")
    assert capsys.readouterr().out.endswith("Keeps 1 pinned case.\n")
    waiting.refresh_from_db()
    assert waiting.status == "accepted"


def test_it_fails_when_a_pin_breaks(backtest, capsys):
    with pytest.raises(CommandError, match="Breaks 1 of 1"):
        backtest(dispatcher_instructions="\ufeffskip deploy\x1b\r\n")
    printed = capsys.readouterr().out
    assert "BROKEN PIN deploy\ufffd (7): Pinned to react, but it would skip." in printed


def test_it_fails_when_a_pin_cannot_be_checked(backtest, settings):
    settings.NAVI_MODEL = ""
    with pytest.raises(CommandError, match="Could not check 1"):
        backtest()


def test_it_fails_and_leaves_nothing_waiting_when_the_budget_is_spent(backtest, user):
    acts.configure(user, daily_token_budget=0)
    with pytest.raises(CommandError, match="budget is spent"):
        backtest()
    assert Backtest.objects.get().due_at is None


def test_it_reads_rules_as_the_api_lists_them(backtest, user):
    rulebook.create(workspace=user.workspace, action="ignore", is_active=False)
    listing = client_of(user).get("/synapse-rules").json()
    listing["results"][0]["is_active"] = True
    with pytest.raises(CommandError, match="Breaks"):
        backtest(rules=json.dumps(listing))


@pytest.mark.parametrize("text", ["{", "5", "null", '[{"action": "explode"}]'])
def test_a_bad_rules_file_is_named(backtest, text):
    with pytest.raises(CommandError, match="rules is not"):
        backtest(rules=text)


def test_an_estimate_calls_no_model(backtest, model, capsys):
    backtest("--estimate")
    assert "Model calls: 1." in capsys.readouterr().out
    assert model.requests == []


def test_one_page_of_the_rules_is_not_taken_for_all_of_them(backtest, user):
    for _ in range(2):
        rulebook.create(workspace=user.workspace, action="ignore")
    with pytest.raises(CommandError, match="only one page"):
        backtest(rules=client_of(user).get("/synapse-rules?limit=1").text)
