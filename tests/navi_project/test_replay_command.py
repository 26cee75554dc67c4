import pytest

from agents.scripted import Answer, call, route, skip
from synapse_app.models import Delivery
from tests import acts
from tests.navi_project.commands import manage

WRONG_KEY = Answer("Wrong key.", status=401)


def replayed():
    return list(Delivery.objects.filter(attempt__gt=1).order_by("id"))


def test_model_failures_of_both_kinds_are_replayed_together(model, target):
    model.queue(WRONG_KEY, route(), WRONG_KEY, skip())
    in_dispatch, in_run, _ = (acts.react(target) for _ in range(3))
    assert manage("replay", "--model-failures").out == "Replayed: 2.\n"
    assert replayed() == [in_dispatch, in_run]


def test_filters_narrow_the_choice(model, target, admin_target):
    model.queue(skip(), skip(), skip())
    wanted = acts.react(target, event_type="ci.failed")
    acts.react(target)
    acts.react(admin_target, event_type="ci.failed")
    choice = [
        "--status",
        "Skipped",
        "--user",
        target.workspace.person,
        "--event-type",
        "CI.failed ",
    ]
    assert manage("replay", *choice, "--since", "2999-01-01").out == "Replayed: 0.\n"
    assert "Chosen: 1. Nothing was replayed." in manage("replay", *choice, "--dry-run").out
    assert replayed() == []
    manage("replay", *choice, "--since", "2020-01-01 10:00")
    assert replayed() == [wanted]


def test_starting_over_where_tools_ran_needs_confirming(model, target):
    model.queue(route(), call("notify", message="Hi."), WRONG_KEY)
    delivery = acts.react(target)
    refused = manage("replay", delivery.pk, "--from-start")
    assert "Tools have already run" in refused.out
    assert (refused.error, replayed()) == ("Not replayed: 1.", [])
    manage("replay", delivery.pk, "--from-start", "--confirm")
    assert replayed()[0].run is None


def test_held_events_go_on_once_there_is_a_model(target, request):
    delivery = acts.react(target)
    assert "set NAVI_MODEL" in manage("replay", "--held").out
    request.getfixturevalue("model").queue(skip())
    assert manage("replay", "--held").out == "Replayed: 1.\n"
    acts.work(delivery)
    assert delivery.status == "skipped"


@pytest.mark.parametrize("unknown", [999_999, 10**30])
def test_one_unknown_id_stops_all(model, target, unknown):
    model.queue(skip())
    assert f"no delivery {unknown}" in manage("replay", acts.react(target).pk, unknown).error
    assert replayed() == []


def test_an_account_alone_is_too_wide_a_choice(user):
    assert "Give ids" in manage("replay", "--user", user).error


def test_an_events_text_cannot_command_the_terminal(target):
    delivery = acts.send(target, event_type="a\x1b[2Jb")
    printed = manage("replay", delivery.pk, "--dry-run").out
    assert "[2Jb" in printed
    assert "\x1b" not in printed
