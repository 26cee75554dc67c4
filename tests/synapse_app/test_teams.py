"""Several people at work on one workspace's events."""

import uuid

import pytest

from agents.scripted import call, route
from sessions_app.models import ToolCall, User
from sessions_app.notifications import inbox
from sessions_app.workspaces import chat_accounts
from synapse_app.clock import schedules
from synapse_app.models import Delivery
from tests import acts
from tests.factories import TargetFactory, member_of
from tests.rest import client_of, listed
from tests.servers import programs
from tests.servers.bot_api import buttons_of, press, update

OWNER, ANN, VIC = 7, 8, 9
TOPIC = "navi-Zk3vQ8mXw1LrT6yBn0pHc5Jd2sGf9Ae4"


@pytest.fixture
def ann(team):
    return member_of(team, "responder", username="ann")


@pytest.fixture
def vic(team):
    return member_of(team, "viewer", username="vic")


def ask(model, team):
    model.queue(route(), call("synapse_instructions", op="update", content="Be brief."), "Done.")
    acts.react(TargetFactory(workspace=team))
    return team.approvals.latest("id")


def hear(telegram, *updates):
    telegram.updates += updates
    acts.poll()
    return Delivery.objects.latest("id")


def sent_to(telegram, chat_id):
    return [message for message in telegram.messages if message["chat_id"] == chat_id]


@pytest.fixture
def bot(user, team, ann, vic, telegram, settings):
    """The team's bot, with all three members paired."""
    settings.NAVI_PUBLIC_URL = ""
    made = client_of(user, team).post(
        "/telegram-bots", {"token": telegram.token, "owner_id": OWNER}
    )
    for member, account in ((ann, ANN), (vic, VIC)):
        link = client_of(member, team).post(f"/connections/{made.data['connection']['id']}/pair")
        code = link.data["url"].partition("=")[2]
        assert hear(telegram, update(account, f"/start {code}")).status == "finished"
    telegram.messages.clear()
    return team.connections.get()


def test_each_member_reads_notifications_for_themselves(user, team, ann):
    first, second = (inbox.create(workspace_id=team.pk, message=text).pk for text in "ab")
    newcomer = member_of(team, "viewer")
    assert client_of(ann, team).post("/notifications/read", {"ids": [first]}).data == {"unread": 1}
    unread = [
        listed(client_of(who, team), "/notifications?read=false") for who in (user, ann, newcomer)
    ]
    assert unread == [[second, first], [second], []]
    assert listed(client_of(user), "/notifications") == []


def test_what_a_person_does_records_who_it_was(team, ann, model):
    api, approval = client_of(ann, team), ask(model, team)
    answer = api.post(f"/approvals/{approval.pk}", {"decision": "always"}).data
    assert (answer["decided_by"], answer["decided_via"]) == ("ann", "api")
    acts.work()
    event, session = Delivery.objects.get(), f"/sessions/{approval.session_id}"
    assert api.post(f"{session}/messages", {"content": "Thanks"}).data["author"] == "ann"
    assert api.post(f"/synapse-deliveries/{event.pk}/replay", {"confirm": True}).status_code == 202
    api.post("/notes", {"text": "Fridays are quiet."})
    assert Delivery.objects.get().replayed_by == ann
    assert (team.grants.get().granted_by, team.notes.get().accepted_by) == (ann, ann)


def test_any_owners_edit_is_a_members_and_bears_their_name(team):
    api = client_of(member_of(team, "owner", username="olga"), team)
    api.put("/synapse-settings", {"instructions": "Be brief."})
    [version] = api.get("/synapse-settings/versions").data["results"]
    assert (version["edited_by"], version["editor"]) == ("user", "olga")


def test_a_press_counts_for_the_responder_it_was_sent_to(team, bot, telegram, model, ann):
    approval = ask(model, team)
    [question] = sent_to(telegram, ANN)
    assert ("(Ops)" in question["text"], sent_to(telegram, VIC)) == (True, [])
    allow, _ = buttons_of(question)
    assert {hear(telegram, press(allow, by=who)).status for who in (VIC, OWNER, 666)} == {"skipped"}
    assert hear(telegram, press(allow, by=ANN)).status == "finished"
    approval.refresh_from_db()
    assert (approval.status, approval.decided_by, approval.decided_via) == (
        "allowed",
        ann,
        "telegram",
    )
    assert [buttons_of(message) for message in telegram.messages] == [[], []]
    assert "Answered by ann." in sent_to(telegram, OWNER)[0]["text"]


@pytest.mark.parametrize("loss", ["demoted", "removed", "unpaired", "deactivated"])
def test_a_member_loses_their_buttons_and_their_chat_at_once(
    user, team, bot, telegram, model, ann, loss
):
    approval, api = ask(model, team), client_of(user, team)
    allow, _ = buttons_of(sent_to(telegram, ANN)[0])
    assert api.get(f"/connections/{bot.pk}").data["config"]["allowed_chats"] == [OWNER, ANN]
    {
        "demoted": lambda: api.patch("/members/ann", {"role": "viewer"}),
        "removed": lambda: api.delete("/members/ann"),
        "unpaired": lambda: client_of(ann, team).delete(f"/connections/{bot.pk}/pair"),
        "deactivated": lambda: User.objects.filter(pk=ann.pk).update(is_active=False),
    }[loss]()
    assert hear(telegram, press(allow, by=ANN)).status == "skipped"
    assert hear(telegram, update(ANN, "Hello?")).reason == "chat_not_allowed"
    approval.refresh_from_db()
    assert approval.status == "pending"
    assert (chat_accounts.member_behind(team, ANN) is None) == (loss != "demoted")


def test_a_reply_goes_on_with_what_that_members_chat_was_sent(team, bot, telegram, model):
    approval = ask(model, team)
    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."
    anns = {"message_id": telegram.messages.index(sent_to(telegram, ANN)[0]) + 1}

    assert hear(telegram, update(OWNER, "Why?", reply_to_message=anns)).wanted_session is None
    assert hear(telegram, update(ANN, "Why?", reply_to_message=anns)).session == approval.session


def test_a_teams_bot_carries_nothing_from_elsewhere(ann, bot, telegram):
    inbox.create(workspace_id=ann.workspace.pk, message="Private")
    acts.work()
    assert telegram.messages == []


def test_a_members_own_channel_hears_the_team_until_they_are_removed(
    user, team, model, settings, client
):
    settings.NAVI_PUBLIC_URL = "https://navi.example"
    api, ada = client_of(user, team), member_of(team, "responder", admin=True)
    api.patch("/workspaces/ops", {"name": "Дежурство"})
    with programs.ntfy() as server:
        config = {"url": server.url(TOPIC), "answers": True}
        assert (
            client_of(ada).post("/channels", {"kind": "ntfy", "config": config}).status_code == 201
        )
        approval = ask(model, team)
        inbox.create(workspace_id=team.pk, message="Still in the outbox")
        api.delete(f"/members/{ada}")
        inbox.create(workspace_id=team.pk, message="Later")
        acts.work()
        [question] = server.messages(TOPIC)
    assert question["title"] == "navi needs you (Дежурство)"
    token = question["actions"][0]["body"]
    assert client.post("/answers", token, content_type="text/plain").status_code == 403
    assert (team.approvals.get().status, ada.channels.get().problem) == (approval.status, "")


def test_a_personal_bot_answers_for_the_team(team, ann, telegram, model, settings):
    settings.NAVI_PUBLIC_URL = ""
    client_of(ann).post("/telegram-bots", {"token": telegram.token, "owner_id": ANN})
    ask(model, team)
    allow, _ = buttons_of(telegram.messages[0])
    hear(telegram, press(allow, by=ANN))
    assert team.approvals.get().decided_by == ann


def test_a_reply_through_a_personal_bot_stays_out_of_the_teams_session(
    team, ann, telegram, model, settings
):
    settings.NAVI_PUBLIC_URL = ""
    acts.configure(ann, reactions_enabled=True)
    client_of(ann).post("/telegram-bots", {"token": telegram.token, "owner_id": ANN})
    ask(model, team)
    model.reset()
    model.queue(route(), "Done.", "Done.")
    reply = hear(telegram, update(ANN, "Go on.", reply_to_message={"message_id": 1}))
    assert reply.session.workspace == ann.workspace


def test_edited_arguments_run_in_place_of_the_agents_who_is_told(team, ann, model):
    api, approval = client_of(ann, team), ask(model, team)
    url, edited = f"/approvals/{approval.pk}", {"op": "update", "content": "Be kind."}
    assert api.post(url, {"decision": "always", "arguments": edited}).status_code == 400
    answer = api.post(url, {"decision": "allow", "arguments": edited}).data
    assert (answer["arguments"], answer["asked_arguments"]) == (edited, approval.arguments)
    acts.work()
    assert api.get("/synapse-settings").data["instructions"] == "Be kind."
    assert "Be kind." in model.requests[-1].last
    assert "Be kind." in ToolCall.objects.get().arguments


@pytest.mark.parametrize("flaw", ["stale", "invalid"])
def test_edited_arguments_are_checked_as_the_agents_are(user, team, model, flaw):
    api, approval = client_of(user, team), ask(model, team)
    api.put("/synapse-settings", {"instructions": "Meanwhile." if flaw == "stale" else ""})
    edited = {"op": "update", "content": "Be kind."} if flaw == "stale" else {"content": "Be kind."}
    api.post(f"/approvals/{approval.pk}", {"decision": "allow", "arguments": edited})
    acts.work()
    assert ToolCall.objects.get().is_error
    assert api.get("/synapse-settings").data["instructions"] != "Be kind."


def test_the_hub_never_takes_a_workspaces_name_for_a_user(user, team, model, hub):
    api = client_of(user, team)
    api.patch("/workspaces/ops", {"name": "alice"})
    api.put("/synapse-settings", {"push_target": "synapse", "completion_notify": "always"})
    model.queue(route(), call("notify", message="Look."), "Done.")
    acts.react(TargetFactory(workspace=team))
    whose = [(event["payload"]["user"], event["payload"]["workspace"]) for event in hub.events]
    assert whose == [(None, "ops")] * len(whose) != []


def test_only_an_owners_chat_rewrites_the_instructions_unasked(team, user, ann, model):
    def rewritten_by(start):
        content = str(uuid.uuid4())
        model.queue(call("synapse_instructions", op="update", content=content), "Done.")
        start()
        acts.work()
        return client_of(user, team).get("/synapse-settings").data["instructions"] == content

    def chat_of(person):
        api = client_of(person, team)
        session = api.post("/sessions").data["id"]
        return lambda: api.post(f"/sessions/{session}/messages", {"content": "Rewrite them."})

    assert rewritten_by(chat_of(user))
    assert not rewritten_by(chat_of(ann))
    assert "Only an owner" in model.requests[-1].last

    schedule = schedules.create(workspace=team, task="Rewrite them.", cron="0 9 * * *")
    assert not rewritten_by(lambda: schedules.run_now(schedule=schedule))
    assert team.approvals.get().status == "pending"
