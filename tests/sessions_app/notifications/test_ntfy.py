"""Answering approvals from the real ntfy."""

import json
import re
from importlib import import_module

import pytest
from django.apps import apps

from agents.scripted import call, route
from sessions_app.consent import approvals
from sessions_app.models import Channel
from sessions_app.notifications import channels, letters, ntfy_topics
from tests import acts
from tests.rest import client_of, refusal
from tests.servers import programs

GUESSABLE = [
    *("navi", "alerts", "a-long-secret-name", "A-LONG-SECRET-NAME", "a" * 64, "-" * 40),
    *("navi-approvals-production-alerts", "abcdefghijklmnopqrstuvwxyz0123456789", "x7k2p9qm"),
]


@pytest.fixture(scope="module")
def ntfy():
    with programs.ntfy() as server:
        yield server


@pytest.fixture
def channel(admin, ntfy):
    return channels.create(user=admin, kind="ntfy", config={"url": ntfy.url(""), "answers": True})


@pytest.fixture
def ask(model, admin_target, ntfy, django_capture_on_commit_callbacks):
    """Has the agent ask for an approval, and returns the message that the channel got."""

    def ask(channel, content="Be brief."):
        model.reset()
        model.queue(route(), call("synapse_instructions", op="update", content=content), "Done.")
        with django_capture_on_commit_callbacks(execute=True):
            acts.react(admin_target)
        return received(ntfy, channel)[-1]

    return ask


def received(ntfy, channel):
    channel.refresh_from_db()
    return ntfy.messages(channels.config_of(channel).name)


def answer(client, action):
    response = client.post("/answers", action["body"], content_type="text/plain")
    return response.status_code, response.json()["detail"]


def test_navi_makes_a_new_random_topic_for_a_server(admin, ntfy):
    body = {"kind": "ntfy", "config": {"url": f" {ntfy.url('')}/ ", "answers": True}}
    made = [client_of(admin).post("/channels", body).json() for _ in range(2)]
    first, second = (each["config"]["url"] for each in made)
    assert first != second
    assert re.fullmatch(r"http://127.0.0.1:\d+/navi-[0-9a-f]{32}", first)
    sent_back = client_of(admin).patch(f"/channels/{made[0]['id']}", made[0]).json()
    assert (sent_back, sent_back["takes_answers"]) == (made[0], True)


@pytest.mark.parametrize("topic", GUESSABLE)
def test_words_patterns_and_short_names_are_guessable(topic):
    assert ntfy_topics.is_guessable(topic)


def test_a_guessable_topic_gets_notifications_but_no_door_lets_it_answer(admin, ntfy, client):
    api, config = client_of(admin), {"url": ntfy.url("alerts"), "answers": True}
    refused = (400, "guessable_topic")
    assert refusal(api.post("/channels", {"kind": "ntfy", "config": config})) == refused
    plain = api.post("/channels", {"kind": "ntfy", "config": {"url": config["url"]}}).json()
    assert refusal(api.patch(f"/channels/{plain['id']}", {"config": {"answers": True}})) == refused
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")
    for page in ("new/ntfy", plain["id"]):
        typed = config | {"name": "Phone", "min_level": "info"}
        shown = client.post(f"/app/settings/channels/{page}", typed)
        assert (shown.status_code, "can be guessed" in shown.text) == (400, True)
    assert not Channel.objects.filter(takes_answers=True).exists()


def test_a_stored_guessable_topic_stops_answering_until_it_is_renewed(
    admin, ntfy, channel, ask, client
):
    stored = {"url": ntfy.url("on-call"), "answers": True}
    Channel.objects.update(config=json.dumps(stored), button_salt="")
    old_allow, _ = ask(channel)["actions"]

    import_module("sessions_app.migrations.0015_switch_off_guessable_topics").switch_off(apps, None)
    assert "Make a new topic" in acts.told(admin)[-1]
    ntfy.press(old_allow)
    acts.poll()
    assert answer(client, old_allow)[0] == 403
    assert "actions" not in ask(channel)

    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")
    page = channel.get_absolute_url()
    client.post(page, stored | {"name": "Phone", "min_level": "info"})
    assert "Its buttons are off" in client.get(page).text
    assert "Its buttons are off" not in client.post(f"{page}/renew", follow=True).text
    assert answer(client, old_allow)[0] == 403
    assert not admin.workspace.approvals.exclude(status="pending").exists()

    ntfy.press(ask(channel)["actions"][0])
    acts.poll()
    assert admin.workspace.approvals.latest("id").status == "allowed"


def test_renewing_keeps_the_servers_token(admin, ntfy, channel):
    channels.update(channel=channel, config={"token": "tk_secret"})
    before = channels.config_of(channel)
    assert client_of(admin).post(f"/channels/{channel.pk}/renew").status_code == 200
    after = channels.config_of(admin.channels.get())
    assert (after.server, after.token) == (before.server, before.token)
    assert after.name != before.name


def test_an_expired_approval_replaces_its_buttons_and_a_late_press_says_so(
    ntfy, channel, ask, client, clock
):
    question = ask(channel)
    clock.advance(seconds=approvals.APPROVAL_TTL.total_seconds() + 1)
    expired = (409, "This approval has expired, so the call was not made.")
    assert answer(client, question["actions"][0]) == expired
    acts.work()
    assert answer(client, question["actions"][0]) == expired
    same = [m for m in received(ntfy, channel) if m.get("sequence_id") == question["sequence_id"]]
    [_, outcome] = same
    assert outcome["message"].startswith("Expired: ")
    assert ("actions" in outcome, outcome["priority"]) == (False, 2)


def size_in_firebase(message):
    """Of what ntfy hands to Firebase for this message. Past 4,000 bytes it cuts the text."""

    def as_go_writes(value):
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", text)

    keys = "id time event topic sequence_id priority tags click icon title message"
    data = {key: str(message.get(key, "")) for key in f"{keys} content_type encoding".split()}
    data["actions"] = as_go_writes(message["actions"])
    aps = {
        "alert": {"title": message["title"], "body": message["message"][:100]},
        "mutable-content": 1,
        "interruption-level": "critical",
        "sound": {"critical": 1, "name": "default", "volume": 1},
    }
    headers = {"apns-push-type": "alert", "apns-priority": "10"}
    apns = {"headers": headers, "payload": data | {"aps": aps}}
    whole = {"topic": message["topic"], "data": data, "android": {"priority": "high"}, "apns": apns}
    return len(as_go_writes(whole).encode())


@pytest.mark.parametrize("letter", ["x", "я", "&", '"'])
def test_allow_is_offered_only_with_all_that_reaches_the_phone(
    admin, channel, ask, settings, letter
):
    settings.NAVI_PUBLIC_URL = "https://navi.example"

    def offers_allow(length):
        message = ask(channel, letter * length)
        if message["actions"][0]["label"] == "Deny":
            assert letters.TOO_LONG in message["message"]
            return False
        copy = channel.messages.filter(notification__approval__isnull=False).latest("id")
        assert message["message"] == letters.of(copy).text.strip()
        assert size_in_firebase(message) <= 4000
        return True

    fits, too_long = 10, 1034
    assert (offers_allow(fits), offers_allow(too_long)) == (True, False)
    while too_long - fits > 4:
        middle = (fits + too_long) // 2
        fits, too_long = (middle, too_long) if offers_allow(middle) else (fits, middle)
