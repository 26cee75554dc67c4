import pytest

from agents.scripted import call
from tests import acts

HELLO = call("notify", message="Hello")


@pytest.mark.parametrize("push_target", ["app", "app_synapse", "synapse"])
def test_with_no_key_it_reaches_the_app_and_says_what_it_skipped(user, model, push_target):
    acts.configure(user, push_target=push_target)
    assert acts.results_of(model, user, HELLO) == [
        "Delivered: app. Skipped: synapse (source key not configured)"
    ]
    notification = user.workspace.notifications.get()
    assert (notification.message, notification.level) == ("Hello", "info")
    assert notification.session == user.workspace.sessions.get()


@pytest.mark.parametrize(
    ("push_target", "answer", "in_app", "at_hub"),
    [
        ("app", "Delivered: app. Skipped: synapse (push_target is app)", 1, 0),
        ("app_synapse", "Delivered: app, synapse", 1, 1),
        ("synapse", "Delivered: synapse. Skipped: app (push_target is synapse)", 0, 1),
    ],
)
def test_it_takes_the_legs_of_the_push_target(
    user, model, hub, push_target, answer, in_app, at_hub
):
    acts.configure(user, push_target=push_target)
    assert acts.results_of(model, user, HELLO) == [answer]
    assert (user.workspace.notifications.count(), len(hub.events)) == (in_app, at_hub)


def test_levels_map_to_the_hubs_priorities(user, model, hub):
    acts.configure(user, push_target="synapse")
    levels = [None, " Warning", "intervention"]
    acts.results_of(model, user, *(call("notify", message="x", level=level) for level in levels))
    assert [(event["subject"], event["action"], event["priority"]) for event in hub.events] == [
        ("navi-notification", "info", "normal"),
        ("navi-notification", "warning", "high"),
        ("navi-notification", "intervention", "critical"),
    ]


def test_a_hub_that_is_down_is_reported_as_queued_and_gets_it_later(user, model, hub):
    acts.configure(user, push_target="app_synapse")
    hub.status = 503
    (answer,) = acts.results_of(model, user, HELLO)
    assert answer.startswith("Delivered: app. Queued for retry: synapse (The hub answered 503")
    hub.status = 200
    acts.skip_waits()
    acts.work()
    assert [event["payload"]["message"] for event in hub.events] == ["Hello"]


def test_what_the_hub_refuses_for_good_goes_to_the_app(user, model, hub):
    acts.configure(user, push_target="synapse")
    hub.status = 403
    (answer,) = acts.results_of(model, user, HELLO)
    assert answer == "Delivered: app. Skipped: synapse (The hub answered 403 Forbidden)"
    assert user.workspace.notifications.filter(message="Hello").count() == 1


@pytest.mark.parametrize("arguments", [{}, {"message": " "}, {"message": "x", "level": "loud"}])
def test_bad_arguments_send_nothing(user, model, arguments):
    (answer,) = acts.results_of(model, user, call("notify", **arguments))
    assert answer.startswith("Error")
    assert not user.workspace.notifications.exists()


def test_it_says_when_a_message_was_cut(user, model):
    calls = [call("notify", message="x" * length) for length in (10_000, 10_001)]
    whole, cut = acts.results_of(model, user, *calls)
    assert cut == f"{whole}. Only its first 10,000 characters were sent"
