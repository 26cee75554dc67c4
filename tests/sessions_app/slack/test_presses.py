"""Pairing and presses, over a real socket to real processes."""

import pytest

from agents.scripted import call, route
from sessions_app.notifications import channels, inbox
from sessions_app.workspaces import members
from tests import acts
from tests.factories import TargetFactory, member_of
from tests.rest import client_of
from tests.servers.slack import buttons_of, slack_server, words_of
from tests.stack import eventually


@pytest.fixture(scope="module")
def slack():
    with slack_server() as server:
        yield server


@pytest.fixture(scope="module")
def live_variables(slack):
    return {"NAVI_SLACK_API_BASE": slack.url}


@pytest.fixture
def channel(live, settings, user, team, slack):
    settings.NAVI_SLACK_API_BASE = slack.url
    if live.is_cluster:
        live.wait_for(live.start_worker())
    made = channels.create(
        user=user, workspace=team, kind="slack", config=slack.config, min_level="intervention"
    )
    eventually(lambda: slack.sockets)
    return made


def code_of(person, team, channel):
    return client_of(person, team).post(f"/channels/{channel.pk}/pair").data["command"]


def press(slack, button, user):
    """Again after a warning, as a person would."""
    eventually(lambda: slack.press(button, user=user))


def whispered(slack):
    eventually(lambda: slack.whispers)
    return slack.whispers.pop()[1]


def test_only_a_paired_responder_answers_and_only_once(live, model, user, team, slack, channel):
    ann, bob, cem = (member_of(team, "responder", username=n) for n in ("ann", "bob", "cem"))
    command = code_of(ann, team, channel)
    assert "those of ann" in slack.command(command.replace("pair", "Pair "), user="UANN")
    assert "has been used" in slack.command(command, user="UEVE")
    assert "Another member" in slack.command(code_of(bob, team, channel), user="UANN")
    for person, account in ((bob, "UBOB"), (cem, "UCEM")):
        assert "Paired" in slack.command(code_of(person, team, channel), user=account)

    model.queue(route(), call("synapse_instructions", op="update", content="Be brief."), "Done.")
    acts.send(TargetFactory(workspace=team))
    [asking] = eventually(lambda: slack.messages)
    allow, deny = buttons_of(asking).values()
    members.change_role(membership=team.memberships.get(user=cem), role="viewer")
    for account, why in (("UEVE", "only a paired responder"), ("UCEM", "A viewer")):
        press(slack, allow, account)
        assert why in whispered(slack)
    members.remove(membership=team.memberships.get(user=cem))
    press(slack, allow, "UCEM")
    assert "only a paired responder" in whispered(slack)

    slack.ask_to_reconnect()
    eventually(lambda: slack.opened == 2 and len(slack.sockets) == 1)
    press(slack, allow, "UANN")
    assert team.approvals.get().status == "allowed"  # by the time that it is acknowledged
    for button, account in ((allow, "UANN"), (deny, "UBOB")):
        press(slack, button, account)
        assert "ann" in whispered(slack)
    eventually(lambda: not buttons_of(asking) and team.audit_entries.filter(action="call.started"))
    answers = team.audit_entries.filter(action__in=["approval.allowed", "approval.denied"])
    assert [*answers.values_list("actor", "via")] == [("ann", "slack")]

    page = inbox.create(workspace_id=team.pk, message="Disk is full", level="intervention")
    paging = eventually(lambda: slack.messages[1:])[0]
    slack.drop_sockets()
    eventually(lambda: slack.opened == 3 and len(slack.sockets) == 1)
    press(slack, buttons_of(paging)["Acknowledge"], "UBOB")
    eventually(lambda: "Acknowledged by bob" in words_of(paging))
    page.refresh_from_db()
    assert page.acknowledged_by == bob

    assert client_of(bob, team).delete(f"/channels/{channel.pk}/pair").status_code == 204
    assert team.audit_entries.get(action="member.unpaired").subject == "bob"
    channels.delete(channel=channel)
    eventually(lambda: not slack.sockets)
    assert slack.opened == 3
    assert slack.token not in live.log
    assert slack.app_token not in live.log
