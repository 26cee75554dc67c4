"""Setting a Slack channel up, and what navi posts there."""

from dataclasses import replace

import pytest

from agents.scripted import call, route
from sessions_app.accounts import accounts, removal
from sessions_app.models import Backoff, Channel, OutboxMessage, SlackSocket
from sessions_app.notifications import channels, inbox, outbox
from sessions_app.queue import jobs, leases
from sessions_app.slack import sockets
from sessions_app.trust import shares
from synapse_app.routing import rulebook
from tests import acts, admin_site
from tests.factories import TargetFactory, member_of
from tests.rest import client_of, listed, refusal
from tests.servers.slack import BURST, CHANNEL, NOT_JOINED, TEAM, buttons_of, words_of

REWRITE = call("synapse_instructions", op="update", content="Be brief.")


@pytest.fixture
def alerts(team):
    return TargetFactory(workspace=team, token_ref="alerts")


def notify(model, target, key, message, level="info"):
    model.queue(route(session_key=key), call("notify", message=message, level=level), "Done.")
    acts.react(target)


def test_an_owner_adds_it_and_is_told_who_will_hear(user, team, slack):
    link = f" https://example.slack.com/archives/{CHANNEL} "
    body = {"kind": "slack", "config": slack.config | {"channel": link}}
    answer = client_of(user, team).post("/channels", body)
    acts.work()

    assert answer.data["config"] == {"channel": CHANNEL, "private": True}
    assert "will hear what members hear" in answer.data["warning"]
    assert "will hear what members hear" in team.notifications.get().message
    assert len(slack.messages) == 1
    assert team.audit_entries.get(action="channel.created").actor == user.username


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"channel": "#operations"}, "channel"),
        ({"channel": "generalchat"}, "channel"),
        ({"token": "xoxb-revoked"}, "token"),
        ({"app_token": "xoxb-1-loopback"}, "app_token"),
        ({"app_token": "xapp-1-A0NAVI0001-revoked"}, "app_token"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(user, team, slack, change, field):
    body = {"kind": "slack", "config": slack.config | change}
    answer = client_of(user, team).post("/channels", body)
    assert (answer.status_code, [*answer.data["field_errors"]]) == (400, [field])
    assert not SlackSocket.objects.exists()


def test_members_see_it_and_only_an_owner_changes_it(user, team, slack, channel, client):
    responder = member_of(team, "responder")
    rest, path = client_of(responder, team), f"/channels/{channel.pk}"
    assert listed(rest, "/channels") == [channel.pk]
    assert listed(client_of(user), "/channels") == []
    for answer in (
        rest.post("/channels", {"kind": "slack", "config": slack.config}),
        rest.patch(path, {"name": "Mine"}),
        rest.post(f"{path}/test"),
        rest.delete(path),
        client_of(member_of(team, "viewer"), team).post(f"{path}/pair"),
    ):
        assert refusal(answer) == (403, "role")
    script = {"Authorization": f"Bearer {accounts.create_token(user=user, scopes=['write'])}"}
    assert refusal(client.post(f"{path}/pair", headers=script | {"Navi-Workspace": "ops"})) == (
        403,
        "scope",
    )

    client.force_login(responder)
    page = f"/w/ops/app/settings{path}"
    assert [client.post(page + end).status_code for end in ("", "/test", "/delete")] == [403] * 3
    shown = client.post(f"{page}/pair").text
    assert "/navi pair " in shown
    assert slack.token not in shown + admin_site.superuser().get(admin_site.url(channel)).text


def test_the_form_warns_the_owner_and_keeps_the_tokens(user, team, slack, client):
    client.force_login(user)
    new = "/w/ops/app/settings/channels/new/slack"
    assert "will hear what members hear" in client.get(new).text
    page = client.post(new, slack.config | {"min_level": "info", "private": "on"}).url
    client.post(page, {"channel": CHANNEL, "name": "Ops room", "min_level": "warning"})
    channel = team.channels.get()
    assert channels.config_of(channel).revealed() == slack.config | {"private": False}
    assert f"chat:slack:{TEAM}:{CHANNEL}" in client.get(page).text


def test_each_conversation_has_one_thread(model, slack, channel, alerts):
    notify(model, alerts, "disk", "Disk at 80%")
    notify(model, alerts, "load", "Load is high")
    notify(model, alerts, "disk", "Disk at 90%")
    notify(model, alerts, "disk", "Disk is full", "intervention")

    disk, load, worse, full = slack.messages
    assert [each.get("thread_ts") for each in slack.messages] == [None, None, *[disk["ts"]] * 2]
    assert (worse["reply_broadcast"], full["reply_broadcast"]) == (False, True)
    assert ([*buttons_of(load)], [*buttons_of(full)]) == ([], ["Acknowledge"])


def test_a_rules_notifications_join_the_thread_of_their_events_key(model, team, slack, channel):
    target = TargetFactory(workspace=team, scheme="bearer", options={"key_path": "about"})
    rulebook.create(workspace=team, event_type="note", action="notify")
    model.queue(route(session_key="disk"), call("notify", message="It is the logs."), "Done.")
    for about, kind in [
        *(("Disk", "note"), ("load", "note"), ("", "note"), ("", "note")),
        *(("disk", "alarm"), ("disk", "note"), ("load", "note")),
    ]:
        acts.post(target, {"about": about, "type": kind})
        acts.work()

    disk, load = (each["ts"] for each in slack.messages[:2])
    assert [each.get("thread_ts") for each in slack.messages] == [*[None] * 4, disk, disk, load]


def test_two_that_are_due_at_once_share_a_thread_and_a_deleted_one_is_begun_anew(
    model, team, slack, channel, alerts
):
    model.queue(route(), "Done.")
    run = acts.react(alerts).run
    for text in ("One", "Two"):
        inbox.create(workspace_id=team.pk, message=text, run=run)
    due = OutboxMessage.objects.filter(status="queued").order_by("id")
    first, second = (leases.claim_row(outbox.queue, each.pk, holder="test") for each in due)
    for lease in (second, first):
        jobs.perform(lease)
    acts.skip_waits()
    acts.work()
    assert [each.get("thread_ts") for each in slack.messages] == [None, slack.messages[0]["ts"]]

    slack.messages.clear()
    for text in ("Three", "Four"):
        inbox.create(workspace_id=team.pk, message=text, run=run)
        acts.work()
    assert [each.get("thread_ts") for each in slack.messages] == [None, slack.messages[0]["ts"]]


def test_words_stay_words_and_an_answer_elsewhere_edits_the_message(
    model, user, team, slack, channel, alerts
):
    awkward = "<!channel> *now* https://stranger.example/a.png " + "語" * 9000
    inbox.create(workspace_id=team.pk, message=awkward)
    model.queue(route(), call("synapse_instructions", op="update", content=awkward[:48]), "Done.")
    acts.react(alerts)
    long, asking = slack.messages
    assert awkward[:60] in words_of(long)
    assert [*buttons_of(asking)] == ["Allow once", "Deny"]

    acts.decide(team.approvals.get(), "deny")
    acts.work()
    assert (buttons_of(asking), user.username in words_of(asking)) == ({}, True)
    assert slack.mentioned == slack.previewed == []


def test_one_that_is_not_private_hears_only_what_is_shared(model, team, slack, channel, alerts):
    channels.update(channel=channel, config={"private": False})
    model.queue(route(), replace(REWRITE, text="The password was wrong."))
    acts.react(alerts)
    shares.add(workspace=team, source="target:alerts", audience=f"chat:slack:{TEAM}:{CHANNEL}")
    notify(model, alerts, "disk", "Disk is full")
    notify(model, TargetFactory(workspace=team), "pay", "Salaries are paid")

    asking, shared, other = slack.messages
    assert "Be brief" not in str(asking)
    assert "password" not in str(asking)
    assert buttons_of(asking) == {}
    assert "Disk is full" in words_of(shared)
    assert "Salaries" not in str(other)


def test_it_hears_nothing_of_its_makers_other_workspaces_and_outlives_them(
    user, team, slack, channel
):
    inbox.create(workspace_id=user.workspace.pk, message="Private")
    acts.work()
    member_of(team, "owner")
    removal.delete(user=user)
    inbox.create(workspace_id=team.pk, message="For the team")
    acts.work()
    assert [words_of(each) for each in slack.messages] == ["navi (Ops)\nFor the team"]


def test_a_rate_limit_or_a_failure_of_slack_only_delays(team, slack, channel):
    slack.script.append("internal_error")
    for number in range(3):
        inbox.create(workspace_id=team.pk, message=f"Page {number}", level="intervention")
    acts.work()
    assert slack.messages == []
    acts.skip_waits()
    acts.work()
    assert len(slack.messages) == 3
    slack.clock = lambda: 1000
    for number in range(BURST + 1):
        inbox.create(workspace_id=team.pk, message=f"More {number}")
    acts.work()
    assert Backoff.objects.get().is_limit
    slack.clock = lambda: 1001
    acts.skip_waits()
    acts.work()
    assert len(slack.messages) == 3 + BURST + 1


def test_the_team_is_told_to_invite_the_app(team, slack, channel):
    channels.update(channel=channel, config={"channel": NOT_JOINED})
    acts.work()
    assert "/invite @navi" in team.notifications.latest("id").message


def test_an_app_has_one_socket_for_as_long_as_it_has_a_channel(user, team, slack, channel):
    own = channels.create(user=user, kind="slack", config=slack.config)
    assert SlackSocket.objects.get().workspace == team
    removal.delete_workspace(workspace=team)
    sockets.match_channels()
    assert SlackSocket.objects.get().workspace == user.workspace
    channels.delete(channel=own)
    assert not (SlackSocket.objects.exists() or Channel.objects.exists())


def test_a_revoked_app_token_is_told_once(team, slack, channel):
    slack.app_token = "xapp-1-A0NAVI0001-new"
    for _ in range(2):
        acts.skip_waits()
        jobs.perform(leases.claim(sockets.queue, holder="test"))
    assert team.notifications.filter(message__contains="invalid_auth").count() == 1
    assert "invalid_auth" in sockets.trouble_of(channel)
