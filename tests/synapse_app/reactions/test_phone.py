import json
from types import SimpleNamespace

import pytest
from django.utils import timezone

from agents.scripted import call, route
from sessions_app.connections import connections
from sessions_app.queue import local
from synapse_app.models import Delivery, Poller
from synapse_app.reactions import phone
from tests import acts
from tests.factories import TargetFactory
from tests.rest import client_of
from tests.servers.bot_api import buttons_of, press, refusal, update
from tests.servers.website import website

OWNER = 7


@pytest.fixture
def bot(user, telegram, settings):
    settings.NAVI_PUBLIC_URL = ""
    answer = client_of(user).post("/telegram-bots", {"token": telegram.token, "owner_id": OWNER})
    assert answer.data["mode"] == "polling"
    return user.workspace.targets.get(is_bot=True)


def hear(telegram, *updates):
    telegram.updates += updates
    acts.poll()
    return Delivery.objects.latest("id")


def ask(model, target, content="Be brief."):
    model.queue(route(), call("synapse_instructions", op="update", content=content), "Done.")
    return acts.react(target)


def test_only_the_owners_first_press_decides_and_the_message_is_edited(
    bot, telegram, model, target
):
    event = ask(model, target)
    allow, deny = buttons_of(telegram.messages[0])
    assert (allow["text"], deny["text"]) == ("Allow once", "Deny")
    assert "Be brief." in telegram.messages[0]["text"]
    assert hear(telegram, press(allow, by=666)).detail == phone.NOT_THE_OWNER
    assert hear(telegram, press(allow, by=OWNER)).status == "finished"
    assert "no longer waiting" in hear(telegram, press(deny, by=OWNER)).detail
    event.refresh_from_db()
    assert (event.status, bot.workspace.approvals.get().status) == ("finished", "allowed")
    assert (buttons_of(telegram.messages[0]), "Allowed" in telegram.messages[0]["text"]) == (
        [],
        True,
    )


def test_a_call_too_long_to_show_has_no_allow_button(bot, telegram, model, target):
    ask(model, target, "word " * 2000)
    assert "Allow once" not in [button["text"] for button in buttons_of(telegram.messages[0])]


def test_a_pairing_link_works_once(bot, telegram):
    link = (
        client_of(bot.workspace.person).post(f"/connections/{bot.connection_id}/pair").data["url"]
    )
    start = f"/start {link.partition('start=')[2]}"
    assert [hear(telegram, update(account, start)).status for account in (11, 12)] == [
        "finished",
        "skipped",
    ]
    assert telegram.messages[-1]["chat_id"] == 11


def test_a_reply_to_a_notification_continues_its_session(bot, telegram, model, target):
    model.queue(route(), call("notify", message="The disk is full."), "Told.")
    event = acts.react(target)
    model.queue(call("reply", text="It is /var."), "Answered.")
    reply = hear(telegram, update(OWNER, "Which one?", reply_to_message={"message_id": 1}))
    assert (reply.session_id, telegram.messages[-1]["text"]) == (event.session_id, "It is /var.")


def test_an_album_is_one_turn(bot, telegram, model, clock):
    model.queue(route(), call("reply", text="Nice."), "Answered.")
    hear(telegram, *(update(OWNER, "", media_group_id="g", photo=[{"file_id": n}]) for n in "abc"))
    clock.advance(seconds=3)
    acts.work()
    assert [d.status for d in Delivery.objects.all()] == ["finished"] * 3
    assert len(telegram.messages) == 1


def test_an_unanswered_question_gets_one_reminder_and_then_the_owner_is_told(bot, telegram, model):
    model.queue(route(), "It is noon.", "As I said, noon.")
    hear(telegram, update(OWNER, "What time is it?"))
    assert "send it with reply" in model.requests[-1].last
    assert "has had no answer" in acts.told(bot.workspace.person)[0]


def test_a_second_poller_is_explained_once(bot, telegram):
    telegram.webhook = {"url": "https://elsewhere.example"}
    acts.poll()
    acts.poll()
    [told] = acts.told(bot.workspace.person)
    assert "Another program is fetching" in told
    telegram.webhook = None
    acts.poll()
    polling = client_of(bot.workspace.person).get(f"/synapse-targets/{bot.pk}").data["polling"]
    assert (polling["problem"], bool(polling["worked_at"])) == ("", True)


def test_slack_is_answered_in_the_thread_and_navis_own_post_starts_nothing(user, model, settings):
    def event(number, **more):
        message = {"type": "app_mention", "channel": "C1", "ts": f"{number}.0", "thread_ts": "1.0"}
        return {
            "event_id": f"E{number}",
            "api_app_id": "A1",
            "team_id": "T1",
            "event": message | more,
        }

    target = TargetFactory(workspace=user.workspace, scheme="slack")
    connections.create(
        workspace=user.workspace, kind="slack", name="team", config={"token": "xoxb-1"}
    )
    with website() as slack:
        slack.serve("/chat.postMessage", '{"ok": true}')
        settings.NAVI_SLACK_API_BASE = slack.origin
        model.queue(route(), call("reply", text="<!channel> hi"), "Done.")
        acts.post(target, event(2))
        acts.post(target, event(2, type="message") | {"event_id": "twin"})
        acts.post(target, event(3, type="message", app_id="A1"))
        acts.work()
    [request] = slack.requests
    assert (
        json.loads(request[3]).items()
        >= {"thread_ts": "1.0", "text": "&lt;!channel&gt; hi"}.items()
    )
    assert [d.reason for d in Delivery.objects.order_by("id")] == ["", "echo"]


def test_a_private_chat_sees_typing_while_its_run_is_worked_on(bot, telegram, model, monkeypatch):
    connections.update(connection=bot.connection, config={"allowed_chats": [OWNER, -8]})
    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."
    runs = [hear(telegram, update(chat)).run_id for chat in (OWNER, -8)]
    monkeypatch.setattr(local, "worker", SimpleNamespace(at_work_on=lambda model: runs))
    phone.show_typing()
    phone.show_typing()
    shown = [request for method, request in telegram.calls if method == "sendChatAction"]
    assert shown == [{"chat_id": OWNER, "action": "typing"}]


def test_a_press_after_the_approval_has_expired_says_so(bot, telegram, model, target, clock):
    ask(model, target)
    allow, _ = buttons_of(telegram.messages[0])
    clock.advance(days=2)
    acts.work()
    hear(telegram, press(allow, by=OWNER))
    [shown] = [request for method, request in telegram.calls if method == "answerCallbackQuery"]
    assert shown["text"] == "This approval has expired, so the call was not made."


def test_the_owner_is_told_once_that_a_press_may_have_been_dropped(
    bot, telegram, model, target, clock
):
    acts.poll()
    clock.advance(minutes=10)
    acts.poll()  # No approval waited during this gap.
    ask(model, target)
    for seconds in (100, 100, 200, 0):
        assert len(telegram.messages) == (2 if seconds == 0 else 1)
        clock.advance(seconds=seconds)
        acts.poll()
    [_, told] = telegram.messages
    assert "press it again" in told["text"]


def test_the_poller_waits_as_long_as_telegram_asks(bot, telegram):
    telegram.script.append(refusal(429, "Too Many Requests", retry_after=900))
    acts.poll()
    wait = Poller.objects.get().due_at - timezone.now()
    assert 800 < wait.total_seconds() <= 900


def test_privacy_mode_is_told_when_a_group_is_allowed_and_by_the_test_button(
    bot, user, telegram, django_capture_on_commit_callbacks
):
    def allow(*chats):
        with django_capture_on_commit_callbacks(execute=True):
            connections.update(connection=bot.connection, config={"allowed_chats": chats})
        return client_of(user).post(f"/connections/{bot.connection_id}/test").data["detail"]

    telegram.privacy_mode, telegram.admin_of = True, {-9}
    assert "privacy" not in allow(OWNER, -9)
    assert acts.told(user) == []
    for _ in range(2):
        assert "in the group -8 it hears only commands" in allow(-8, -9)
    [told] = acts.told(user)
    assert "/setprivacy" in told
    telegram.privacy_mode = False
    assert "privacy" not in allow(-8)
