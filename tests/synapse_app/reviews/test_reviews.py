"""Skips that the pins speak against, from the mark to the answer and the rule."""

import httpx2
import pytest

from agents.scripted import route, skip
from sessions_app.models import Notification
from sessions_app.notifications import channels
from synapse_app import replay
from synapse_app.backtests import pins
from synapse_app.models import Delivery, Poller
from synapse_app.reviews import marks
from synapse_app.targets import bots
from tests import acts
from tests.factories import RuleFactory
from tests.navi_project.commands import manage
from tests.rest import client_of, listed, refusal
from tests.servers import programs
from tests.servers.bot_api import buttons_of, press, update

PROD, STAGING = {"alert": "DiskFull", "env": "prod"}, {"alert": "DiskFull", "env": "staging"}


@pytest.fixture(autouse=True)
def always_skipping(model):
    model.script = lambda prompt: skip() if prompt.is_dispatch else "Done."


@pytest.fixture
def api(user):
    return client_of(user)


@pytest.fixture
def browser(client, user):
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    return client


def teach(target):
    api = client_of(target.workspace.person)
    for payload, action in ((STAGING, "skip"), (PROD, "react")):
        event = acts.react(target, payload)
        assert api.post("/synapse-pins", {"delivery_id": event.pk, "action": action}).data[
            "teaches"
        ]


def answer(api, event, wanted, **fields):
    return api.post(f"/synapse-deliveries/{event.pk}/review", {"wanted": wanted, **fields})


def pending(api):
    return listed(api, "/synapse-deliveries?review=pending")


def test_the_first_skip_of_a_type_with_no_pin_is_listed_in_silence(target, api, user):
    first, second, other = (acts.react(target, event_type=each) for each in "aab")
    assert (pending(api), acts.told(user)) == ([other.pk, first.pk], [])
    assert api.get(f"/synapse-deliveries/{second.pk}").data["review"] == ""


def test_pruning_keeps_a_skip_that_may_be_wanted_while_its_review_is_pending(target, api, clock):
    teach(target)
    doubtful, _ = acts.react(target, PROD), acts.react(target, event_type="other")
    clock.advance(days=100)
    manage("prune")
    assert pending(api) == listed(api, "/synapse-deliveries") == [doubtful.pk]
    api.post("/synapse-deliveries/dismiss-reviews")
    manage("prune")
    assert listed(api, "/synapse-deliveries") == []


def test_skips_that_came_behind_a_wanted_one_are_listed_and_can_be_dismissed(target, api, browser):
    first, second, third = (acts.react(target) for _ in range(3))
    answer(api, first, True)
    assert pending(api) == [third.pk, second.pk]
    assert len(browser.get("/app/activity?review=pending").context["page"].deliveries) == 2
    newest = browser.get(marks.LIST_PATH).context["newest"]
    unseen = acts.react(target)
    browser.post(f"{marks.LIST_PATH}/dismiss", {"up_to": newest})
    assert pending(api) == [unseen.pk]
    assert api.post("/synapse-deliveries/dismiss-reviews").data == {"dismissed": 1}


@pytest.mark.parametrize("pinned", [0, 1])
def test_any_wanted_pin_lists_the_skips_behind_the_first(target, api, pinned):
    events = [acts.react(target).pk for _ in range(3)]
    api.post("/synapse-pins", {"delivery_id": events.pop(pinned), "action": "react"})
    assert sorted(pending(api)) == events


def test_a_skip_that_the_pins_speak_against_stays_a_skip_and_is_told(target, api, user):
    teach(target)
    acts.react(target, STAGING | {"alert": "NodeDown"})
    assert (pending(api), acts.told(user)) == ([], [])
    doubted = acts.react(target, PROD | {"alert": "NodeDown"})
    assert (doubted.status, pending(api)) == ("skipped", [doubted.pk])
    [told] = api.get(f"/synapse-deliveries/{doubted.pk}").data["notifications"]
    assert "like an event that you wanted" in told["message"]


def test_a_flood_is_folded_and_hides_neither_a_later_skip_nor_an_event(target, api, user, clock):
    teach(target)
    flood = [acts.react(target, PROD) for _ in range(7)]
    assert len(pending(api)) == len(flood)
    assert [text[:4] for text in acts.told(user)] == ["Skip"] * 3 + ["More"]
    clock.advance(minutes=61)
    acts.react(target, PROD)
    assert len(acts.told(user)) == 5


def test_wanted_teaches_and_replays_once_whatever_the_dispatcher_says(target, api, model):
    event = acts.react(target, PROD)
    assert [answer(api, event, True).data["review"] for _ in range(2)] == ["done"] * 2
    acts.work(event)
    assert answer(api, event, True).status_code == 200
    acts.work(event)
    assert (event.status, event.attempt, event.pin.teaches) == ("finished", 2, True)
    acts.react(target, PROD)
    assert model.requests[-1].last.endswith('the most similar event as "assistant".')


def test_wanted_replays_an_event_that_was_only_pinned_but_not_one_discarded_since(
    target, api, user
):
    event = acts.react(target)
    api.post("/synapse-pins", {"delivery_id": event.pk, "action": "react"})
    acts.configure(user, daily_token_budget=0)
    assert answer(api, event, True).data["attempt"] == 2
    acts.work()
    api.post("/synapse-holds/discard")
    assert answer(api, event, True).data["status"] == "discarded"


@pytest.mark.parametrize("answered", [0, 2])
def test_a_wanted_album_comes_back_as_one_turn(user, api, telegram, model, clock, answered):
    bot = bots.connect(workspace=user.workspace, token=telegram.token, allowed_chats=[-8])
    for caption in ("One", "Two", "Three"):
        photo = {"media_group_id": "g", "photo": [{"file_id": "f"}], "caption": caption}
        acts.post(bot, update(-8, "", **photo))
    acts.work()
    clock.advance(seconds=3)
    acts.work()
    parts = [*Delivery.objects.order_by("id")]
    assert pending(api) == [parts[0].pk]
    answer(api, parts[answered], True)
    acts.work(*parts)
    assert {(each.status, each.run) for each in parts} == {("finished", parts[0].run)}
    assert (pending(api), "Three" in model.requests[-1].last) == ([], True)


def test_with_no_room_an_answer_replaces_the_oldest_of_the_commonest_kind(target, api, monkeypatch):
    monkeypatch.setattr(pins, "MAX_PINS", 5)
    rare, by_hand, edited, oldest, newer, last = (
        acts.react(target, event_type=each) for each in "abbbbc"
    )
    api.post("/synapse-pins", {"delivery_id": by_hand.pk, "action": "skip"})
    for event in (rare, by_hand, edited, oldest, newer):
        answer(api, event, False)
    api.patch(f"/synapse-pins/{edited.pin.pk}", {"teaches": False})
    assert answer(api, last, True).status_code == 200
    kept = {each.pk for each in (rare, by_hand, edited, newer, last)}
    assert {*listed(api, "/synapse-pins", "delivery_id")} == kept


def test_with_no_pin_to_spare_wanted_events_are_handled_all_the_same(target, api, monkeypatch):
    monkeypatch.setattr(pins, "MAX_PINS", 1)
    by_hand, *wanted, last = (acts.react(target) for _ in range(4))
    api.post("/synapse-pins", {"delivery_id": by_hand.pk, "action": "skip"})
    for event in wanted:
        answer(api, event, True)
    acts.work(*wanted)
    assert [each.status for each in wanted] == ["finished"] * 2
    exported = api.get("/config").text
    assert (by_hand.event_id in exported, exported.count("teaches:")) == (True, 1)
    wanted[0].delete()
    answer(api, last, False)
    assert listed(api, "/synapse-pins", "delivery_id") == [last.pk, by_hand.pk]


def test_not_wanted_teaches_and_can_be_changed(target, api):
    event = acts.react(target, PROD)
    assert answer(api, event, False).data["attempt"] == 1
    acts.react(target, PROD)
    assert pending(api) == []
    assert answer(api, event, True, profile_id=" Assistant").data["attempt"] == 2


def test_a_wanted_event_goes_to_the_profile_of_its_nearest_pin(admin_target, admin):
    first, second = acts.react(admin_target, PROD), acts.react(admin_target, PROD)
    answer(client_of(admin), first, True, profile_id="sysadmin")
    answer(client_of(admin), second, True)
    acts.work(second)
    assert second.profile_id == "sysadmin"


def test_a_handled_event_is_pinned_and_never_run_again(target, api, model):
    model.queue(route())
    event = acts.react(target)
    assert answer(api, event, True).data["attempt"] == 1
    assert listed(api, "/synapse-pins", "action") == ["react"]


def test_a_refused_answer_changes_nothing(target, api, user):
    event = acts.react(target)
    assert refusal(answer(api, event, True, profile_id="sysadmin")) == (403, "admin_only")
    RuleFactory(workspace=target.workspace, action="ignore")
    assert refusal(answer(api, event, True)) == (409, "ignored_by_rule")
    assert refusal(answer(api, acts.send(target), True)) == (409, "unfinished")
    acts.configure(user, reactions_enabled=False)
    assert refusal(answer(api, event, True)) == (409, "reactions_disabled")
    assert (pending(api), listed(api, "/synapse-pins")) == ([event.pk], [])


def test_a_replay_or_a_deletion_ends_the_question(target, api, model):
    teach(target)
    replayed, deleted = acts.react(target, PROD), acts.react(target, PROD)
    replay.replay(delivery=replayed)
    model.queue(route())
    acts.work()
    Delivery.objects.filter(pk=deleted.pk).delete()
    assert pending(api) == []
    assert [each.question for each in Notification.objects.all()] == ["", ""]


def test_one_tap_on_the_page_answers_and_a_stale_tab_cannot_undo_it(target, browser):
    event = acts.react(target)
    assert "1 skipped event to review" in browser.get("/app/activity").text
    for page in (marks.LIST_PATH, event.get_absolute_url()):
        assert f'id="wanted-{event.pk}"' in browser.get(page).text
    url = f"{event.get_absolute_url()}/review"
    shown = browser.post(url, {"wanted": "true", "from_list": ""}, follow=True).text
    assert ("Wanted, and replayed" in shown, "Nothing to review" in shown) == (True, True)
    shown = browser.post(url, {"wanted": "false"}, follow=True).text
    assert "already been answered as wanted" in shown
    assert target.workspace.pins.get().action == "react"


def test_one_tap_in_telegram_answers_and_the_message_is_edited(target, api, telegram, settings):
    settings.NAVI_PUBLIC_URL = ""
    api.post("/telegram-bots", {"token": telegram.token, "owner_id": 7})
    teach(target)
    event = acts.react(target, PROD)
    wanted, unwanted = buttons_of(telegram.messages[0])
    assert (wanted["text"], unwanted["text"]) == ("Wanted", "Not wanted")
    for button, account in ((unwanted, 666), (wanted, 7), (unwanted, 7)):
        telegram.updates.append(press(button, by=account))
        acts.poll(event)
    assert (event.status, event.pin.action) == ("finished", "react")
    assert buttons_of(telegram.messages[0]) == []
    assert "Answered: wanted." in telegram.messages[0]["text"]


def test_one_tap_in_ntfy_answers_behind_nat(
    admin, admin_target, settings, django_capture_on_commit_callbacks
):
    settings.NAVI_PUBLIC_URL = ""
    teach(admin_target)
    with programs.ntfy() as ntfy:
        config = {"url": ntfy.url(""), "answers": True}
        topic = channels.config_of(channels.create(user=admin, kind="ntfy", config=config))
        with django_capture_on_commit_callbacks(execute=True):
            event = acts.react(admin_target, PROD)
        wanted, _ = ntfy.messages(topic.name)[-1]["actions"]
        httpx2.post(wanted["url"], content=wanted["body"])
        acts.poll(event)
        assert event.status == "finished"
        assert "actions" not in ntfy.messages(topic.name)[-1]
        acts.poll()
        assert Poller.objects.get().due_at is None


def offers(api):
    return api.get("/synapse-rules/suggestions").json()["results"]


def test_answers_that_agree_offer_a_rule_with_its_backtest(target, api, model, browser):
    model.queue(route())
    handled, *skipped = (acts.react(target, STAGING) for _ in range(4))
    for event in skipped:
        assert offers(api) == []
        answer(api, event, False)
    [offer] = offers(api)
    assert (offer["action"], offer["evidence"]["answers"]) == ("ignore", 3)
    assert offer["evidence"]["backtest"] == {"events": 4, "changed_ids": [handled.pk]}
    assert "routed 1 otherwise" in browser.get(marks.LIST_PATH).text
    assert acts.react(target, STAGING).reason == "dispatcher_skip"
    assert api.post("/synapse-rules", offer).status_code == 201
    assert (acts.react(target, STAGING).reason, offers(api)) == ("rule", [])


def test_wanted_answers_offer_a_route_that_keeps_conversations_apart(target, api, model):
    for ticket in (11, 12, 13):
        model.queue(route(session_key=f"ticket:{ticket}"))
        answer(api, acts.react(target, {"id": ticket}), True)
    [offer] = offers(api)
    assert (offer["action"], offer["session_key"]) == ("route", "ticket:{payload.id}")
    answer(api, acts.react(target), False)
    assert offers(api) == []
