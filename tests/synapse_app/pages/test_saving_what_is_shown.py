"""Forms are sent as a browser would send them, hidden fields included."""

import json

import pytest

from synapse_app import wire
from synapse_app.inbound import intake
from synapse_app.models import Delivery, Expectation, Schedule, Target
from synapse_app.routing import rulebook, rules
from synapse_app.targets import targets
from tests import acts
from tests.crawler import Browser
from tests.factories import TargetFactory
from tests.synapse_app.backtests.scenes import obedient

RULES = "/app/settings/rules"


@pytest.fixture
def browser(user):
    return Browser(user)


def form_at(browser, url):
    return browser.open(url).forms()[-1]


def rule_form_at(browser, url):
    return next(f for f in browser.open(url).forms() if f.element.get("id") == "rule-form")


def routed_by_its_own_key(target, event):
    intake.store([intake.admit(target=target, event=event, body=b"", profile_id="assistant")])
    return Delivery.objects.latest("id")


@pytest.mark.parametrize("collecting", [{"wait_seconds": 60}, {"collect_cron": "0 8 * * *"}])
def test_a_notify_rule_from_a_receipt_collects_all_its_events(
    browser, user, model, target, collecting
):
    model.script = obedient
    first = acts.react(target, {"chat": "c-1"})
    form = rule_form_at(browser, f"{RULES}/new?delivery={first.pk}")
    assert form.values["session_key"] == ["{payload.chat}"]

    browser.send(form.press(action="notify", **collecting))

    assert user.workspace.rules.values_list("session_key", "profile_id").get() == ("", "")
    later = [acts.react(target, {"chat": chat}) for chat in ("c-2", "c-3")]
    assert later[0].batch == later[1].batch is not None


def test_a_hidden_field_neither_is_saved_nor_refuses_the_form(browser, user):
    typed = {"task": "{oops", "wait_seconds": "-1", "collect_cron": "never", "level": "warning"}

    browser.send(rule_form_at(browser, f"{RULES}/new").press(action="ignore", **typed))

    assert user.workspace.rules.values_list(*typed).get() == ("", 0, "", "info")


def test_a_notify_rule_that_has_a_key_shows_it_and_keeps_it(browser, user):
    rule = rulebook.create(
        workspace=user.workspace, action="notify", wait_seconds=60, session_key="{payload.host}"
    )
    form = rule_form_at(browser, f"{RULES}/{rule.pk}")

    browser.send(form.press(name="Bursts"))

    assert form.element.select(".for-text [name=session_key]")
    assert user.workspace.rules.get(name="Bursts").session_key == "{payload.host}"


def mails(user):
    target = Target(workspace=user.workspace, token_ref="mail", scheme="imap", is_polled=True)
    target.secret = target.sender.new_secret()
    targets.save(target=target)
    heads = [
        b"Message-ID: <a@example.com>",
        b"Message-ID: <b@example.com>\r\nReferences: <a@example.com>",
    ]
    return target, [
        wire.Mail().read(head + b"\r\n\r\nHi", size=9, folder="INBOX") for head in heads
    ]


def posts(user, scheme, *payloads):
    target = TargetFactory(workspace=user.workspace, scheme=scheme)
    requests = [wire.Request({}, json.dumps(payload).encode()) for payload in payloads]
    return target, [target.sender.parse(request, {})[0] for request in requests]


def slack_messages(user):
    messages = [{"ts": "1.1"}, {"ts": "2.2", "thread_ts": "1.1"}]
    events = [{"type": "message", "channel": "C1", **message} for message in messages]
    return posts(user, "slack", *({"team_id": "T1", "event": event} for event in events))


def telegram_messages(user):
    messages = [{"message_id": n, "from": {"id": n}, "chat": {"id": 7}} for n in (7, 8)]
    return posts(
        user, "telegram", *({"update_id": 100 + n, "message": m} for n, m in enumerate(messages))
    )


@pytest.mark.parametrize("thread", [mails, slack_messages, telegram_messages])
def test_a_rule_from_a_threads_first_event_keeps_the_thread_together(browser, user, thread):
    target, events = thread(user)
    first, answer = (routed_by_its_own_key(target, event) for event in events)

    browser.send(rule_form_at(browser, f"{RULES}/new?delivery={first.pk}").press())

    rule = user.workspace.rules.get()
    assert rules.apply(rule, first).session_key == rules.apply(rule, answer).session_key != ""


def test_a_digest_from_a_mails_receipt_collects_every_thread(browser, user):
    target, events = mails(user)
    first = routed_by_its_own_key(target, events[0])
    form = rule_form_at(browser, f"{RULES}/new?delivery={first.pk}")
    browser.send(form.press(collect_cron="0 8 * * *"))
    rule = user.workspace.rules.get()
    assert (rule.action, rule.session_key) == ("route", "")

    browser.send(rule_form_at(browser, f"{RULES}/{rule.pk}").press(session_key="{payload.from}"))
    assert user.workspace.rules.get().session_key == "{payload.from}"


def test_expect_this_regularly_saves_what_it_showed_though_another_event_has_come(browser, target):
    form = form_at(browser, f"/app/upcoming/expectations/new?delivery={acts.send(target).pk}")
    acts.send(target)

    browser.send(form.press())

    assert (form.values["every_seconds"], form.values["grace_seconds"]) == (["1440"], ["144"])
    saved = Expectation.objects.get()
    assert (saved.every_seconds, saved.grace_seconds) == (1440 * 60, 144 * 60)


def test_a_pin_saves_what_it_showed_though_its_event_has_been_routed_since(browser, user, target):
    event = acts.send(target)
    form = form_at(browser, f"{event.get_absolute_url()}/pin")
    rulebook.create(workspace=user.workspace, action="ignore")
    acts.work()

    browser.send(form.press())

    assert [user.workspace.pins.get().action] == form.values["action"] == ["react"]


def test_a_schedule_that_notifies_saves_no_hidden_key(browser, user):
    form = form_at(browser, "/app/upcoming/schedules/new")

    browser.send(form.press(task="Water", cron="0 8 * * *", action="notify", session_key="plants"))

    assert Schedule.objects.get().session_key == ""


def test_reloading_a_conflict_shows_the_draft_again(browser, user):
    press = form_at(browser, "/app/settings/instructions").press(instructions="An hour of work")
    acts.configure(user, instructions="Theirs")

    for page in (browser.send(press), browser.send(press)):
        assert page.status_code == 409
        assert "An hour of work" in page.text


@pytest.mark.parametrize(
    ("url", "typed"),
    [
        ("/app/settings/account", {"old_password": "wrong"}),
        ("/app/settings/targets/{target.pk}", {"token_ref": ""}),
        ("/admin/synapse_app/target/{target.pk}/change/", {"options": "["}),
        ("/admin/sessions_app/user/{target.workspace.person_id}/password/", {"password1": "a"}),
    ],
)
def test_reloading_any_refused_form_shows_it_again(admin, admin_target, url, typed):
    browser = Browser(admin)
    forms = browser.open(url.format(target=admin_target)).forms()
    press = next(form for form in forms if typed.keys() <= form.values.keys()).press(**typed)

    for page in (browser.send(press), browser.send(press)):
        assert 'aria-invalid="true"' in page.text
