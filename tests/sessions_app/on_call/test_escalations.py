"""Who is woken, and what makes it stop."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.scripted import call, route, skip
from sessions_app.accounts import removal
from sessions_app.models import Escalation, OutboxMessage, Page, User
from sessions_app.notifications import channels, inbox
from sessions_app.on_call import rota
from sessions_app.queue import jobs, leases
from synapse_app import wire
from synapse_app.clock import expectations
from synapse_app.inbound import gateway
from synapse_app.limits import holds
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from tests import acts
from tests.factories import TargetFactory, member_of
from tests.rest import client_of, refusal
from tests.servers import programs
from tests.servers.bot_api import buttons_of, press
from tests.servers.push_service import push_service

EDIT = call("synapse_instructions", op="update", content="Be brief.")


def page(team, message="The disk is full."):
    notification = inbox.create(workspace_id=team.pk, message=message, level="intervention")
    acts.work()
    return notification


def woken():
    """Whose phones have been sent something, in order."""
    sent = OutboxMessage.objects.filter(status="delivered", notification__level="intervention")
    return [copy.recipient.username for copy in sent.order_by("id")]


@pytest.fixture
def wait(clock):
    def wait(seconds):
        clock.advance(seconds=seconds)
        acts.work()

    return wait


@pytest.fixture
def alert(team):
    target = TargetFactory(workspace=team, scheme="alertmanager")
    sent = []

    def alert(status, group="disk", *, work=True):
        sent.append(status)
        acts.post(
            target, {"status": status, "groupKey": group, "alerts": [{"startsAt": len(sent)}]}
        )
        if work:
            acts.work()

    return alert


def test_with_no_rota_the_responders_are_woken_and_a_viewer_is_not(team, crew, wait):
    team.memberships.filter(user=crew["cem"]).update(role="viewer")
    page(team)
    wait(86_400)
    assert woken() == ["ann", "bob"]
    assert inbox.unread_count(team.memberships.get(user=crew["cem"])) == 1


def test_each_step_is_taken_once_and_in_its_time_whatever_the_quiet_hours(team, on_call, wait):
    User.objects.update(quiet_hours="00:00-23:59")
    page(team)
    seen = []
    for seconds in (50, 11, 110, 11, 86_400):
        wait(seconds)
        seen.append(" ".join(woken()))
    assert seen == ["ann", "ann bob", "ann bob", *["ann bob ann bob cem"] * 2]


def test_a_new_rota_wakes_nobody_for_an_old_page(user, team, crew, wait):
    page(team)
    wait(86_400)
    rota.configure(workspace=team, rota=[*crew])
    client_of(user, team).delete("/members/cem")
    wait(3600)
    assert woken() == ["ann", "bob", "cem"]


def test_a_lesser_notification_goes_to_all_and_never_escalates(team, on_call):
    assert inbox.create(workspace_id=team.pk, message="Hm", level="warning").copies.count() == 3
    assert not Escalation.objects.exists()


def test_after_downtime_each_person_still_has_their_whole_time(team, on_call, wait):
    page(team)
    wait(3600)
    assert woken() == ["ann", "bob"]


def test_a_worker_that_lost_its_lease_takes_no_step_again(team, on_call, clock, wait):
    page(team)
    clock.advance(seconds=61)
    frozen = leases.claim(jobs.queues()[Escalation], holder="frozen")
    wait(100)
    jobs.perform(frozen)
    acts.work()
    assert woken() == ["ann", "bob"]


def test_one_whom_an_override_relieves_is_woken_last(user, team, on_call, wait):
    body = {"username": "cem", "ends_at": "2999-01-01T00:00Z"}
    client_of(user, team).post("/on-call/overrides", body)
    page(team)
    wait(61)
    assert woken() == ["cem", "bob"]


def test_a_page_about_a_failed_event_goes_on_though_the_model_works_again(
    team, crew, on_call, model, wait
):
    target = TargetFactory(workspace=team)
    model.queue("No decision.", skip(), skip())
    assert acts.react(target).reason == "dispatcher_unparseable"
    acts.react(target)
    wait(61)
    assert woken() == ["ann", "bob"]

    told = team.notifications.get(level="intervention")
    client_of(crew["bob"], team).post(f"/notifications/{told.pk}/acknowledge")
    acts.react(target)
    told.refresh_from_db()
    assert told.is_over


def test_the_first_acknowledgement_wins_and_ends_it(team, crew, on_call, wait):
    url = f"/notifications/{page(team).pk}/acknowledge"
    cem, ann = client_of(crew["cem"], team), client_of(crew["ann"], team)
    assert [cem.post(url).data["acknowledged_by"] for _ in range(2)] == ["cem", "cem"]
    late = ann.post(url)
    assert (refusal(late), "cem" in late.data["detail"]) == ((409, "acknowledged"), True)
    wait(3600)
    assert woken() == ["ann"]
    entry = team.audit_entries.get(action="notification.acknowledged")
    assert (entry.actor, entry.via) == ("cem", "api")


def test_an_answer_ends_it_and_a_later_one_is_told_who_gave_it(team, crew, on_call, model, wait):
    model.queue(route(), EDIT, "Done.")
    acts.react(TargetFactory(workspace=team))
    url = f"/approvals/{team.approvals.get().pk}"
    client_of(crew["cem"], team).post(url, {"decision": "deny"})
    assert "Answered by cem" in client_of(crew["ann"], team).post(url, {"decision": "allow"}).text
    wait(3600)
    assert woken() == ["ann"]
    assert team.notifications.get(level="intervention").acknowledged_by == crew["cem"]


def test_a_stopped_run_wakes_nobody_else(user, team, on_call, model, wait):
    model.queue(route(), EDIT)
    event = acts.react(TargetFactory(workspace=team))
    client_of(user, team).post(f"/sessions/{event.session_id}/stop")
    wait(3600)
    assert woken() == ["ann"]


def test_one_with_no_channel_is_passed_over_at_once_and_no_step_is_spent(team, crew, on_call, wait):
    crew["ann"].push_subscriptions.all().delete()
    page(team)
    assert (woken(), Page.objects.first().passed_over) == (["bob"], "unreachable")
    wait(61)
    assert woken() == ["bob", "cem"]


def test_if_nobody_in_the_rota_can_be_reached_the_other_responders_are_woken(user, team, crew):
    rota.configure(workspace=team, rota=[user.username])
    page(team)
    assert woken() == ["ann", "bob", "cem"]


@pytest.mark.parametrize(("status", "seconds"), [(403, 0), (503, 20)])
def test_one_whose_channel_fails_now_is_passed_over(team, crew, on_call, wait, status, seconds):
    with push_service() as failing:
        failing.status = status
        crew["ann"].push_subscriptions.update(endpoint=failing.url)
        page(team)
        for _ in range(seconds // 5):
            wait(5)
    assert woken() == ["bob"]


@pytest.mark.parametrize("change", [None, {"role": "viewer"}])
def test_the_page_of_one_who_is_removed_moves_on_at_once(user, team, on_call, push, client, change):
    page(team)
    api = client_of(user, team)
    api.patch("/members/ann", change) if change else api.delete("/members/ann")
    acts.work()
    assert woken() == ["ann", "bob"]
    token = push.decrypted()[0]["acknowledge"]
    assert client.post("/answers?device", token, content_type="text/plain").status_code == 403


@pytest.mark.parametrize("how", ["removed", "viewer", "deactivated", "deleted"])
def test_an_approval_pages_anew_when_whoever_acknowledged_it_can_no_longer_answer(
    user, team, crew, on_call, model, wait, how
):
    model.queue(route(), EDIT)
    acts.react(TargetFactory(workspace=team))
    asking, told = team.notifications.get(level="intervention"), page(team)
    for each in (asking, told):
        client_of(crew["ann"], team).post(f"/notifications/{each.pk}/acknowledge")
    wait(3600)
    OutboxMessage.objects.all().delete()
    {
        "removed": lambda: client_of(user, team).delete("/members/ann"),
        "viewer": lambda: client_of(user, team).patch("/members/ann", {"role": "viewer"}),
        "deactivated": lambda: User.objects.filter(username="ann").update(is_active=False),
        "deleted": lambda: removal.delete(user=crew["ann"]),
    }[how]()
    acts.work(asking, told)
    wait(61)
    assert woken() == ["bob", "cem"]
    assert (asking.acknowledged_at, bool(told.acknowledged_at)) == (None, True)


@pytest.mark.parametrize("how", ["override ends", "rota is emptied"])
def test_a_page_goes_to_the_others_once_nobody_is_on_call(user, team, crew, wait, how):
    api = client_of(user, team)
    api.put("/on-call", {"rota": ["ann"]})
    if how == "override ends":
        api.put("/on-call", {"rota": []})
        ends_at = timezone.now() + timedelta(minutes=5)
        api.post("/on-call/overrides", {"username": "ann", "ends_at": ends_at.isoformat()})
    page(team)
    api.put("/on-call", {"rota": []})
    for _ in range(2):
        wait(601)
        assert woken() == ["ann", "bob", "cem"]
    assert team.audit_entries.filter(action="rota.changed").last().details["fields"] == ["rota"]


def test_a_resolution_ends_only_its_own_alerts_escalation(team, on_call, alert, wait):
    rulebook.create(workspace=team, action="notify", level="intervention")
    alert("firing")
    alert("firing", "load")
    alert("resolved")
    assert [bool(n.resolved_at) for n in team.notifications.order_by("id")] == [True, False, True]
    wait(61)
    assert woken() == ["ann", "ann", "ann", "bob"]


def test_a_resolution_counts_though_it_is_never_routed(user, team, on_call, alert, model, wait):
    model.queue(route(), call("notify", message="Full", level="intervention"), "Done.")
    alert("firing")
    client_of(user, team).put("/synapse-settings", {"reactions_enabled": False})
    alert("resolved")
    wait(61)
    assert woken() == ["ann"]


def test_an_alert_that_fires_anew_pages_anew_for_the_same_call(team, on_call, alert, model, wait):
    rulebook.create(
        workspace=team,
        action="route",
        profile_id="assistant",
        session_key="disk",
        when_busy="reconsider",
    )
    model.script = lambda prompt: EDIT
    alert("firing")
    alert("resolved")
    wait(61)
    assert woken() == ["ann"]
    alert("firing")
    wait(61)
    assert (woken(), team.approvals.count()) == (["ann", "ann", "bob"], 1)


def test_an_acknowledgement_does_not_hold_for_the_alerts_next_firing(
    team, crew, on_call, alert, model, wait
):
    rulebook.create(workspace=team, event_type="resolved", action="ignore")
    rulebook.create(workspace=team, action="route", session_key="disk", when_busy="reconsider")
    model.script = lambda prompt: EDIT
    alert("firing")
    asking = team.notifications.get(level="intervention")
    client_of(crew["ann"], team).post(f"/notifications/{asking.pk}/acknowledge")
    alert("firing")  # A reminder.
    alert("resolved")
    wait(3600)
    assert woken() == ["ann"]
    alert("firing")
    wait(61)
    assert (woken(), team.approvals.count()) == (["ann", "ann", "bob"], 1)


def unresolved(team):
    return [each.message for each in team.notifications.filter(resolved_at=None).order_by("id")]


@pytest.mark.parametrize(
    ("scheme", "options", "left"),
    [
        ("bearer", {"key_path": "monitor", "resolved_type": "up"}, ["db"]),
        ("hmac", {"id_path": "monitor", "resolved_type": "Up"}, ["db"]),
        ("bearer", {"resolved_type": "up"}, ["web", "db"]),
        ("bearer", {"key_path": "monitor"}, ["web", "db"]),
    ],
)
def test_any_monitor_resolves_by_the_type_that_its_target_names(
    team, on_call, scheme, options, left
):
    target = TargetFactory(workspace=team, scheme=scheme, options=options)
    notify = {"action": "notify", "level": "intervention", "task": "{payload.monitor}"}
    rulebook.create(workspace=team, event_type="down", **notify)
    rulebook.create(workspace=team, action="ignore")
    for monitor, state in (("web", "DOWN"), ("db", "DOWN"), ("web", "UP")):
        acts.post(target, {"monitor": monitor, "type": state})
        acts.work()
    assert unresolved(team) == left


def test_a_security_alert_on_github_resolves_when_it_is_closed(team, on_call):
    target = TargetFactory(workspace=team, scheme="github")
    notify = {"action": "notify", "level": "intervention", "task": "{event_type}"}
    rulebook.create(workspace=team, event_type="*.created", **notify)
    rulebook.create(workspace=team, action="ignore")

    def send(kind, action, number):
        repository = {"full_name": "acme/shop"}
        body = json.dumps({"action": action, "alert": {"number": number}, "repository": repository})
        headers = target.sender.sign(body.encode(), target.secret, {}) | {"x-github-event": kind}
        gateway.receive(str(target.pk), wire.Request(headers, body.encode()))
        acts.work()

    send("dependabot_alert", "created", 1)
    send("secret_scanning_alert", "created", 1)
    send("secret_scanning_alert", "resolved", 2)
    send("dependabot_alert", "fixed", 1)
    assert unresolved(team) == ["secret_scanning_alert.created"]
    send("secret_scanning_alert", "resolved", 1)
    assert unresolved(team) == []


def test_an_expected_event_that_comes_after_all_ends_it(team, on_call, wait):
    target = TargetFactory(workspace=team)
    rulebook.create(workspace=team, target_id=target.pk, action="ignore")
    expectations.create(
        workspace=team, name="Backup", every_seconds=3600, action="notify", level="intervention"
    )
    wait(7200)
    acts.send(target)
    expectations.ArrivalWatch()()
    team.expectation_set.update(due_at=team.created_at)
    acts.work()
    wait(61)
    assert woken() == ["ann"]


def test_a_push_can_be_acknowledged_but_not_with_a_changed_token(team, on_call, push, client):
    notification = page(team)
    token = push.decrypted()[0]["acknowledge"]
    tries = (token.replace("ack", "allow"), token[:-32] + "0" * 32, token)
    answers = [client.post("/answers?device", each, content_type="text/plain") for each in tries]
    assert [answer.status_code for answer in answers] == [403, 403, 200]
    notification.refresh_from_db()
    assert notification.outcome == "Acknowledged by ann."


def test_ntfy_acknowledges_from_behind_nat_and_the_others_see_it(
    team, wait, settings, django_capture_on_commit_callbacks
):
    settings.NAVI_PUBLIC_URL, diagnosis = "", "The disk is full." * 150
    with programs.ntfy() as ntfy:
        settings.NAVI_NTFY_URL = ntfy.url("").rstrip("/")
        config, topics = {"url": ntfy.url(""), "answers": True}, []
        for name in ("ann", "bob"):
            person = member_of(team, "responder", username=name)
            topics.append(
                channels.config_of(channels.create(user=person, kind="ntfy", config=config))
            )
        rota.configure(workspace=team, rota=["ann", "bob"])
        with django_capture_on_commit_callbacks(execute=True):
            page(team, diagnosis)
            wait(601)
        [button] = ntfy.messages(topics[1].name)[0]["actions"]
        ntfy.press(button)
        ntfy.press(button | {"url": topics[0].answers_url, "body": "Ends the long poll."})
        acts.poll()
        asked, update = ntfy.messages(topics[0].name)
    assert (button["label"], asked["priority"], update["priority"]) == ("Acknowledge", 5, 2)
    assert (update["sequence_id"], "actions" in update) == (asked["sequence_id"], False)
    assert asked["message"] == diagnosis
    assert update["message"] == f"Acknowledged by bob.\n\n{diagnosis}"


def test_an_approval_that_is_acknowledged_in_telegram_can_still_be_answered(
    user, team, crew, telegram, model, settings, wait
):
    settings.NAVI_PUBLIC_URL = ""
    client_of(user, team).post("/telegram-bots", {"token": telegram.token, "owner_id": 7})
    rota.configure(workspace=team, rota=[user.username, "ann"])
    model.queue(route(), EDIT, "Done.")
    acts.react(TargetFactory(workspace=team))
    allow, deny, acknowledge = buttons_of(telegram.messages[-1])
    telegram.updates.append(press(acknowledge, by=7))
    acts.poll()
    wait(3600)
    assert f"Acknowledged by {user}" in telegram.messages[-1]["text"]
    assert (buttons_of(telegram.messages[-1]), woken()) == ([allow, deny], [user.username])
    telegram.updates.append(press(allow, by=7))
    acts.poll()
    assert team.approvals.get().status == "allowed"


def test_an_alert_that_the_agent_cannot_look_at_pages_until_that_is_over(
    team, user, on_call, model, alert, wait
):
    user_settings.update(workspace=team, editor=user, daily_token_budget=0)
    alert("firing")
    alert("firing", group="load")
    assert woken() == ["ann"]
    assert "budget" in team.notifications.get(level="intervention").message

    model.script = lambda prompt: skip()
    user_settings.update(workspace=team, editor=user, daily_token_budget=10**6)
    holds.resume(workspace=team)
    wait(3600)
    assert woken() == ["ann"]
