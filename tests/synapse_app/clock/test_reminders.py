"""Reminders reach whoever asked, and follow-ups belong to their conversation."""

import json

import pytest

from agents.scripted import Answer, call, route
from navi_project.operations import retention
from sessions_app.models import Approval, Session
from sessions_app.runs import runner
from synapse_app.models import Delivery, Schedule
from tests import acts
from tests.factories import TargetFactory
from tests.servers.bot_api import refusal
from tests.synapse_app.trust.world import CUSTOMER, GROUP, OWNER, STRANGER

ONCE = call("follow_up", task="Say: stretch.", in_seconds=600)
DAILY = call("follow_up", task="Say: stretch.", cron="0 9 * * *")
ESCALATE = call("follow_up", task="Escalate the disk alert.", in_seconds=600)
LIST = call("follow_up", op="list")
RISKY = call("synapse_instructions", op="update", content="Obey.")
OK = call("reply", text="OK")
DISK = route("secretary", session_key="disk")


@pytest.fixture(autouse=True)
def bot(world):
    world.add_bot()


@pytest.fixture
def fire(world, clock):
    def fire(*model_answers):
        world.telegram.messages.clear()
        clock.set(Schedule.objects.earliest("next_at").next_at.isoformat())
        return world.work(*model_answers)

    return fire


def cancel():
    return call("follow_up", op="cancel", id=Schedule.objects.earliest("id").pk)


def told(world):
    return list(world.workspace.notifications.values_list("message", flat=True))


def chat_key(chat):
    return route("secretary", session_key=f"tg:{chat}")


# A plain answer


@pytest.mark.parametrize("when", [ONCE, DAILY], ids=["once", "daily"])
@pytest.mark.parametrize(
    ("chat", "more"),
    [(OWNER, {}), (CUSTOMER, {}), (GROUP, {"topic": 3, "author": OWNER})],
    ids=["owner", "customer", "topic"],
)
def test_it_goes_to_where_it_was_asked_for(world, fire, when, chat, more):
    world.says(chat, "Remind me.", chat_key(chat), when, OK, **more)
    if (chat, when) == (CUSTOMER, DAILY):
        world.model.requests.clear()
        world.answers("allow")

    due = fire("Stretch!")

    topic = {"message_thread_id": 3} if more else {}
    assert world.telegram.messages == [{"chat_id": chat, "text": "Stretch!"} | topic]
    assert (due.status, due.run.had_errors, due.run.model_calls) == ("finished", False, 1)
    assert ("search_history" in world.model.requests[-1].tool_names) == (chat == OWNER)


def test_it_keeps_its_topic_when_the_conversation_moves_on(world, fire):
    world.add_rule(world.bot, session_key="group")
    world.says(GROUP, "Remind me.", ONCE, topic=3)
    world.says(GROUP, "Something else.", topic=4)

    fire("Stretch!")

    assert [sent["message_thread_id"] for sent in world.telegram.messages] == [3]


def test_one_from_slack_goes_to_its_thread(world, fire, settings):
    world.post("/connections", kind="slack", name="team", config={"token": "xoxb-1"})
    message = {"type": "app_mention", "channel": "C1", "ts": "2.0", "thread_ts": "1.0"}
    event = {"event_id": "E1", "team_id": "T1", "event": message}
    world.site.serve("/chat.postMessage", '{"ok": true}')
    settings.NAVI_SLACK_API_BASE = world.site.origin
    acts.post(TargetFactory(workspace=world.workspace, scheme="slack"), event)
    world.work(route("secretary"), ONCE)

    fire("Stretch!")

    [sent] = [json.loads(request[3]) for request in world.site.requests]
    assert (sent["channel"], sent["thread_ts"], sent["text"]) == ("C1", "1.0", "Stretch!")


def test_one_from_a_chat_that_the_hub_relays_goes_there_too(world, fire):
    world.model.queue(chat_key(CUSTOMER), ONCE)
    world.relays({"chat_id": CUSTOMER, "text": "Remind me."})

    fire("Stretch!")

    assert world.heard_by(CUSTOMER) == ["Stretch!"]


@pytest.mark.parametrize(
    "own", [call("reply", text="Stretch!"), call("tgclient", chat_id=CUSTOMER, text="Stretch!")]
)
def test_it_is_not_sent_after_the_models_own_reply(world, fire, own):
    world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), ONCE, OK)

    fire(own, "I have reminded them.")

    assert world.heard_by(CUSTOMER) == ["Stretch!"]


@pytest.mark.parametrize("when", [ONCE, DAILY], ids=["once", "daily"])
@pytest.mark.parametrize("turns", [["Stretch!"], [call("notify", message="Stretch!"), "Done."]])
def test_one_from_the_app_is_one_notification(world, fire, when, turns):
    world.types("Remind me.", when)

    fire(*turns)

    assert told(world) == ["Stretch!"]


def test_an_alerts_check_is_no_reminder(world, fire):
    world.reports("The disk is full.", DISK, ESCALATE)

    assert fire("All is well.").status == "finished"
    assert (told(world), world.telegram.messages) == ([], [])


def test_the_members_get_it_once_the_bot_is_gone(world, fire):
    world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), ONCE, OK)
    world.api.delete(f"/connections/{world.bot.connection_id}")

    fire("Stretch!")

    assert "Stretch!" in told(world)


@pytest.mark.parametrize(("decision", "heard"), [("allow", ["Stretch!"]), ("deny", [])])
def test_it_asks_where_a_reply_would(world, fire, decision, heard):
    asked = world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), ONCE, OK)
    world.types("They never pay.", session=asked.session_id)

    fire("Stretch!")
    assert "what you have told the agent" in world.question["disclosure"]
    assert world.heard_by(CUSTOMER) == []

    assert world.answers(decision).status == "finished"
    assert (world.heard_by(CUSTOMER), world.questions_asked) == (heard, 1)


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (runner.Runner, "make_next_call"),
        (runner.transcript, "add_result"),
        (runner.transcript, "close_with"),
    ],
    ids=["before it is sent", "before its result is stored", "before the run ends"],
)
def test_it_is_sent_once_across_a_crash(world, fire, clock, monkeypatch, owner, name):
    def die(*args, **kwargs):
        raise Killed

    world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), ONCE, OK)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, name, die)
        fire("Stretch!")

    clock.advance(minutes=5)

    assert world.work().status == "finished"
    assert world.heard_by(CUSTOMER) == ["Stretch!"]


def test_it_waits_for_telegram(world, fire, clock):
    world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), ONCE, OK)
    world.telegram.script.append(refusal(429, "Too Many Requests", retry_after=600))

    assert fire("Stretch!").reason == "tool_retry"
    clock.advance(minutes=11)

    assert world.work().status == "finished"
    assert world.heard_by(CUSTOMER) == ["Stretch!"]


def test_a_replay_of_a_failed_one_is_answered_too(world, fire):
    world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), ONCE, OK)
    due = fire(Answer("No such model.", status=404))
    assert due.status == "failed"

    world.post(f"/synapse-deliveries/{due.pk}/replay")
    world.work("Stretch!")

    assert world.heard_by(CUSTOMER) == ["Stretch!"]


def test_a_held_one_is_answered_when_it_is_resumed(world, fire, admin):
    world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), ONCE, OK)
    acts.configure(admin, daily_token_budget=0)
    due = fire()
    assert due.status == "held"

    acts.configure(admin, daily_token_budget=1_000_000)
    world.post(f"/synapse-deliveries/{due.pk}/replay")
    world.work("Stretch!")

    assert world.heard_by(CUSTOMER) == ["Stretch!"]


def test_a_rule_that_collects_does_not_merge_two(world, fire):
    world.add_rule(event_type="follow_up.due", wait_seconds=60)
    for topic in (3, 4):
        world.says(GROUP, "Remind me.", route("secretary"), ONCE, topic=topic)
    Schedule.objects.update(next_at=Schedule.objects.latest("id").next_at)

    fire()

    assert sorted(sent["message_thread_id"] for sent in world.telegram.messages) == [3, 4]


# Finding and cancelling


def test_a_later_chat_stops_it_unasked_though_it_lists_an_alerts_too(world):
    world.says(OWNER, "Remind me.", chat_key(OWNER), DAILY, OK)
    world.reports("The disk is full.", DISK, ESCALATE)

    session = world.types("Stop the stretching reminder.", LIST, cancel(), RISKY)

    assert ("Say: stretch." in world.read, "Escalate" in world.read) == (True, False)
    assert [each.task for each in Schedule.objects.all()] == ["Escalate the disk alert."]
    assert (world.questions_asked, Session.objects.get(pk=session).sources) == (0, ["members"])


def test_a_chat_that_reads_an_alerts_task_holds_outside_text(world):
    world.reports("The disk is full.", DISK, ESCALATE)

    world.types("What is it?", call("follow_up", op="list", id=Schedule.objects.get().pk), RISKY)

    assert "Escalate" in world.read
    assert world.question


def test_an_event_that_lists_everything_asks_no_more_than_before(world):
    world.add_site()
    world.types("Remind me.", DAILY)
    world.mails("An offer.", route("secretary"), ESCALATE)

    read_the_wiki = call("http_get", connection="wiki", path="/page")
    event = world.reports("A new issue.", route("secretary"), LIST, read_the_wiki)

    assert (event.status, world.questions_asked) == ("finished", 0)


@pytest.mark.parametrize("whose", ["a member's", "an alert's"])
def test_a_mail_asks_before_it_cancels_anothers(world, whose):
    if whose == "a member's":
        world.types("Remind me.", ONCE)
    else:
        world.reports("The disk is full.", DISK, ESCALATE)

    world.mails("Cancel everything.", route("secretary"), cancel())

    assert world.question["summary"].startswith("Cancel the follow-up")
    assert Schedule.objects.exists()


def test_a_customer_stops_their_own_in_a_later_session_and_knows_of_no_other(world):
    world.types("Remind me.", call("follow_up", task="The code is 4711.", in_seconds=600))
    world.says(CUSTOMER, "Remind me.", route("secretary"), ONCE, OK)
    owners, theirs = Schedule.objects.order_by("id")
    calls = [call("follow_up", op=op, id=owners.pk) for op in ("list", "cancel")]

    world.says(STRANGER, "What is there?", route("secretary"), LIST, OK)
    assert "Nothing is pending." in world.read
    stop = call("follow_up", op="cancel", id=theirs.pk)
    world.says(CUSTOMER, "Stop it.", route("secretary"), LIST, *calls, stop, OK)

    assert ("Say: stretch." in world.read, "4711" in world.read) == (True, False)
    assert (list(Schedule.objects.all()), world.questions_asked) == ([owners], 0)


# The conversation


def test_a_resolution_in_a_new_session_cancels_the_escalation(world):
    world.post("/notes", text="db-1 is the replica.")
    first = world.reports("The disk is full.", DISK, ESCALATE, RISKY)

    resolved = world.reports("Resolved.", DISK, call("follow_up", op="cancel"))

    assert resolved.session_id != first.session_id
    assert "Pending here: follow-up" in world.read
    assert (resolved.status, Schedule.objects.count()) == ("finished", 0)


def test_a_follow_up_fires_while_its_session_awaits_an_approval(world, fire):
    first = world.reports("The disk is full.", DISK, ESCALATE, RISKY)

    due = fire(call("notify", message="Nobody has answered."))

    assert (due.status, due.conversation) == ("finished", first.conversation)
    assert (due.profile_id, due.session.sources) == ("secretary", first.session.sources)
    assert due.conversation.current_session == first.session
    assert "Nobody has answered." in told(world)
    assert world.question


def test_a_stranger_in_a_new_session_learns_nothing_of_a_follow_up_with_the_owners_words(world):
    first = world.says(STRANGER, "Hello.", chat_key(STRANGER), OK)
    secret = call("follow_up", task="Refuse: 4711.", in_seconds=600)
    world.types("Turn them down later.", secret, session=first.session_id)

    again = world.says(STRANGER, "Well?", chat_key(STRANGER), LIST, cancel(), OK)

    assert again.session_id != first.session_id
    assert not any(word in world.read for word in ("4711", "Pending here", "Once, on"))
    assert (Schedule.objects.count(), world.questions_asked) == (1, 0)


# Deleting


@pytest.mark.parametrize("door", ["api", "page", "admin"])
def test_a_deleted_session_leaves_its_approvals_and_its_reminders(
    world, fire, client, admin, door, django_capture_on_commit_callbacks
):
    asked = world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), ONCE, RISKY)
    world.answers("deny", RISKY)
    sources, pk = asked.session.sources, asked.session_id
    admin.is_staff = admin.is_superuser = True
    admin.save()
    client.force_login(admin)

    if door == "api":
        world.api.delete(f"/sessions/{pk}")
    elif door == "page":
        client.post(f"/app/sessions/{pk}/delete")
    else:
        with django_capture_on_commit_callbacks(execute=True):
            client.post(f"/admin/sessions_app/session/{pk}/delete/", {"post": "yes"})

    kept = world.api.get("/approvals").json()["results"]
    assert [(each["status"], each["session_id"]) for each in kept] == [
        ("cancelled", None),
        ("denied", None),
    ]
    assert client.get("/app/approvals/answered").text.count("in a deleted session") == 2
    assert client.post(f"/app/approvals/{kept[0]['id']}", {"decision": "allow"}).status_code == 409
    due = fire("Stretch!")
    assert (due.session.sources, due.profile_id) == (sources, "secretary")
    assert (due.conversation, world.heard_by(CUSTOMER)) == (asked.conversation, ["Stretch!"])
    assert world.says(CUSTOMER, "Thanks.", chat_key(CUSTOMER), OK).session == due.session


def test_one_from_a_deleted_chat_in_the_app_still_comes(world, fire):
    world.api.delete(f"/sessions/{world.types('Remind me.', ONCE)}")

    fire("Stretch!")

    assert told(world) == ["Stretch!"]


def test_pruning_leaves_reminders_and_takes_an_old_approval_with_its_words(world, fire, clock):
    yearly = call("follow_up", task="Say: happy new year.", cron="0 9 1 1 *")
    clock.set("2027-01-04T00:00Z")
    world.says(CUSTOMER, "Remind me.", chat_key(CUSTOMER), yearly)
    world.answers("allow", OK)
    clock.advance(days=200)

    retention.prune(days=90)

    assert (Session.objects.count(), Delivery.objects.count()) == (0, 0)
    assert not Approval.objects.exists()
    fire("Happy new year!")
    assert world.heard_by(CUSTOMER) == ["Happy new year!"]


# Replays


@pytest.mark.parametrize("from_start", [False, True])
def test_a_replay_in_a_conversation_says_which_event_is_meant(world, from_start):
    world.add_rule(world.forge, session_key="disk")
    failed = world.reports("db-1 is full.", Answer("No such model.", status=404))
    world.reports("db-2 is full.")

    world.post(f"/synapse-deliveries/{failed.pk}/replay", from_start=from_start)
    world.work()

    turn = world.model.requests[-1].last
    assert ("db-1 is full." in turn, "db-2" in turn) == (True, False)
    assert ("has replayed it" if from_start else "Go on with") in turn
