import html
import re

import pytest
from django.utils.html import escape

from agents.scripted import Answer
from synapse_app.backtests import lifecycle, pins
from synapse_app.models import Backtest, Rule
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from tests import acts
from tests.rest import queries_of
from tests.synapse_app.backtests.scenes import obedient

RULES = "/app/settings/rules"
BACKTESTS = "/app/settings/backtests"
RULE = {"event_type": "*", "action": "ignore", "level": "info", "is_active": "on"}


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)


@pytest.fixture
def event(model, target):
    model.script = obedient
    return acts.react(target, {"chat": "c-42", "text": "<b>hi</b>"}, event_type="chat.message")


def test_a_receipt_leads_to_a_filled_form(client, event):
    url = f"{RULES}/new?delivery={event.pk}"
    assert url in client.get(event.get_absolute_url()).text
    initial = client.get(url).context["form"].initial
    assert (initial["event_type"], initial["action"]) == ("chat.message", "route")
    assert initial["session_key"] == "{payload.chat}"


def test_the_preview_shows_what_matches_and_what_it_would_get(client, user, target, event):
    acts.react(target, event_type="other")
    rulebook.create(workspace=user.workspace, name="Mute", event_type="chat.*", action="ignore")
    rule = RULE | {"event_type": "CHAT.*", "action": "route", "task": "Say {payload.text}"}
    rule["session_key"] = "k:{payload.chat}"
    page = client.post(f"{RULES}/new/preview", rule).text
    for text in ("Matches 1 of the last 2", "k:c-42", "Say &lt;b&gt;hi", "“Mute” takes it first"):
        assert text in page
    assert "takes it first" not in client.post(f"{RULES}/new/preview", rule | {"position": 0}).text


@pytest.mark.parametrize("door", ["new", "new/preview"])
def test_a_mistake_is_shown_with_its_position(client, user, door):
    response = client.post(f"{RULES}/{door}", RULE | {"condition": "a = b"})
    assert "At position 3" in response.text
    assert response.context["form"]["condition"].value() == "a = b"
    assert not user.workspace.rules.exists()


def test_rules_are_added_edited_moved_switched_and_deleted(client, user):
    for name in "abc":
        client.post(f"{RULES}/new", RULE | {"name": name})
    a, b, c = user.workspace.rules.all()
    client.post(f"{RULES}/{a.pk}", RULE | {"name": "A"})
    client.post(f"{RULES}/{c.pk}/arrange", {"position": 0})
    client.post(f"{RULES}/{a.pk}/arrange", {"is_active": "false"})
    client.post(f"{RULES}/{b.pk}/delete")
    assert list(user.workspace.rules.values_list("name", "is_active")) == [
        ("c", True),
        ("A", False),
    ]


def test_a_rule_can_be_backtested_edited_further_and_saved(client, user, event):
    url = client.post(f"{RULES}/new", RULE | {"name": "Mute", "backtest": ""}).url
    acts.work()
    page = client.get(url).text
    assert "1 of 1 event would change" in page
    assert not user.workspace.rules.exists()
    further = html.unescape(re.search(r'href="([^"]*\?backtest=[^"]*)"', page)[1])
    assert client.get(further).context["form"].initial["name"] == "Mute"
    client.post(f"{url}/save")
    assert user.workspace.rules.get().name == "Mute"


def test_an_editor_that_posts_one_document_leaves_the_other(client, user, event):
    acts.configure(user, instructions="Kept.")
    client.post(f"{BACKTESTS}/new", {"dispatcher_instructions": "one\r\ntwo"})
    assert Backtest.objects.get().edits == {"dispatcher_instructions": "one\ntwo"}


def test_a_refused_draft_is_not_lost(client):
    response = client.post(f"{BACKTESTS}/new", {"instructions": "Hours of work."})
    assert response.status_code == 400
    assert "needs a model" in response.text
    assert "Hours of work." in response.text


def test_a_draft_stays_stale_through_further_edits_until_it_overwrites(client, user, model):
    acts.configure(user, instructions="Newer.")
    first = client.post(f"{BACKTESTS}/new", {"instructions": "Mine.", "instructions_version": 0})
    assert "Mine." in client.get(f"{first.url}/edit").text
    url = client.post(f"{first.url}/edit", {"instructions": "Mine, again."}).url
    refused = client.post(f"{url}/save")
    assert (refused.status_code, "Newer." in refused.text) == (409, True)
    client.post(f"{url}/save", {"overwrite": ""})
    assert user_settings.of(user.workspace).instructions == "Mine, again."


def test_a_held_backtest_says_why(client, user, event):
    acts.configure(user, daily_token_budget=0)
    backtest = lifecycle.create(workspace=user.workspace, instructions="New.")
    acts.work()
    assert "token budget is spent" in client.get(backtest.get_absolute_url()).text


def test_an_event_is_pinned_as_it_was_routed_then_listed_and_removed(client, user, event):
    url = f"{event.get_absolute_url()}/pin"
    client.post(url, client.get(url).context["form"].initial)
    pin = user.workspace.pins.get()
    assert (pin.action, pin.profile_id, pin.session_key) == ("react", "assistant", "c-42")
    assert escape(pin.delivery.title) in client.get(BACKTESTS).text
    client.post(f"/app/settings/pins/{pin.pk}/delete")
    assert not user.workspace.pins.exists()


def test_lists_take_as_many_queries_for_many_rows(client, user, target):
    def counts():
        for action in ("react", "skip"):
            rulebook.create(workspace=user.workspace, action="ignore")
            pins.pin(delivery=acts.send(target), action=action)
        backtest = lifecycle.create(workspace=user.workspace, rules=[{"action": "notify"}])
        acts.work()
        return [len(queries_of(client, u)) for u in (RULES, BACKTESTS, backtest.get_absolute_url())]

    assert counts() == counts()


def test_another_users_objects_do_not_exist(client, user, admin, event):
    rule = f"{RULES}/{rulebook.create(workspace=user.workspace, action='ignore').pk}"
    backtest = lifecycle.create(workspace=user.workspace, rules=[{"action": "ignore"}])
    pin = pins.pin(delivery=event, action="skip")
    client.force_login(admin)
    urls = [
        *(rule + end for end in ("", "/preview", "/arrange", "/delete")),
        *(backtest.get_absolute_url() + end for end in ("", "/edit", "/start", "/cancel", "/save")),
        f"{RULES}/new?delivery={event.pk}",
        f"{RULES}/new?delivery=text",
        f"{RULES}/new?backtest={backtest.pk}&position=0",
        f"{event.get_absolute_url()}/pin",
        f"/app/settings/pins/{pin.pk}/delete",
    ]
    assert {client.post(url).status_code for url in urls} == {404}


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ('payload.state == "open"', "write 'open', in single quotes"),
        ('"open" != payload.state', "write 'open', in single quotes"),
        ('payload.a && !contains(payload.labels, "bug")', "write 'bug', in single quotes"),
        ("payload.items[?state == open]", "write 'open', in single quotes"),
        ("payload.draft == true", "write `true`, in backticks"),
        ("""payload."odd-name" == 'open' && event_type == 'x'""", None),
        ("payload.a == payload.b && payload.list[1:]", None),
        ("payload.items[?@.price > @.cost]", None),
        ("", None),
    ],
)
def test_a_field_in_place_of_a_value_is_refused(client, user, condition, advice):
    rule = RULE | {"condition": condition}
    for page in (client.post(f"{RULES}/new/preview", rule), client.post(f"{RULES}/new", rule)):
        text = html.unescape(page.text)
        assert advice in text if advice else "For the value" not in text
    assert user.workspace.rules.exists() == (not advice)


def test_a_stored_rule_with_that_mistake_can_be_switched_off(user):
    rule = Rule.objects.create(
        workspace=user.workspace, position=0, action="ignore", condition='payload.state == "open"'
    )
    assert not rulebook.update(rule=rule, is_active=False).is_active


def test_a_backtest_whose_every_model_call_failed_has_failed(client, user, model, event):
    model.script = lambda prompt: Answer("Bad key.", status=401)
    backtest = lifecycle.create(workspace=user.workspace, dispatcher_instructions="Skip all.")
    acts.work(backtest)
    page = client.get(backtest.get_absolute_url()).text
    assert backtest.status == "failed"
    assert re.search("No model call succeeded.*Bad key", page)
    assert "the draft is untested" in page
    assert not re.search('id="save"[^>]*btn-primary', page)


def test_editing_the_draft_of_a_rule_opens_the_rule(client, event):
    backtest = client.post(f"{RULES}/new", RULE | {"name": "Mute", "backtest": ""}, follow=True)
    link = re.search(r'href="([^"]+)">\s*<svg[^\n]*Edit the draft', backtest.text)[1]
    assert client.get(html.unescape(link)).context["form"].initial["name"] == "Mute"


def test_the_list_of_rules_says_in_words_when_a_digest_comes(client, user):
    rulebook.create(workspace=user.workspace, action="notify", collect_cron="0 8 * * MON")
    assert "in one digest at 08:00 on Monday" in client.get(RULES).text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"wait_seconds": 600}, "after a quiet gap of 600 s"),
        ({"max_wait_seconds": 90}, "or 90 s at most"),
        ({"wait_seconds": "", "collect_cron": "0 8 * * *"}, "in one digest at 08:00 every day"),
        ({"when_busy": "queue"}, "when busy: queue"),
        ({"target_id": "the target"}, "from target"),
    ],
)
def test_a_backtest_shows_every_change_to_a_rule(client, user, target, event, change, words):
    fields = {"action": "route", "profile_id": "assistant", "wait_seconds": 60}
    rule = rulebook.create(workspace=user.workspace, **fields)
    change = {name: target.pk if name == "target_id" else value for name, value in change.items()}

    url = client.post(f"{RULES}/{rule.pk}", RULE | fields | change | {"backtest": ""}).url
    acts.work()

    page = client.get(url).text
    assert words in page
    assert "Save this draft" in page
    assert ("1 of 1 event would change" in page) == change.keys().isdisjoint(
        ["when_busy", "target_id"]
    )


@pytest.mark.parametrize("limit", [0, 50])
@pytest.mark.parametrize("draft", [{"instructions": "New."}, {"rules": [{"action": "notify"}]}])
def test_a_draft_is_not_blamed_for_a_pin_that_fails_without_it(client, user, event, draft, limit):
    pins.pin(delivery=event, action="skip")
    backtest = lifecycle.create(workspace=user.workspace, limit=limit, **draft)
    acts.work()

    page = client.get(backtest.get_absolute_url()).text

    assert "1 of 1 pinned case already fails with what is saved." in page
    assert "Breaks" not in page
    assert "Save it anyway?" not in page
