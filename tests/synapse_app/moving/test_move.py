"""An owner moves their personal set-up into a shared workspace."""

import pytest
from django.apps import apps
from django.db.models import F

from agents.scripted import call, route
from sessions_app.accounts import accounts, removal
from sessions_app.connections import connections
from sessions_app.files import files
from sessions_app.memory import notes
from sessions_app.models import Held, Notification, Workspace
from sessions_app.queue import jobs, leases
from sessions_app.trust import shares
from sessions_app.workspaces import members, workspaces
from synapse_app import wire
from synapse_app.clock import schedules
from synapse_app.history import index
from synapse_app.inbound import intake
from synapse_app.models import Delivery, Schedule, Target
from synapse_app.moving import parts
from synapse_app.preferences import user_settings
from synapse_app.targets import bots
from tests import acts
from tests.belongings import MARK, furnished, undone
from tests.crawler import Browser
from tests.factories import RuleFactory, TargetFactory, UserFactory, member_of
from tests.rest import client_of, listed, refusal
from tests.servers.bot_api import update

EVENT = {"event_id": "one", "event_type": "disk.full", "payload": {}}


def keys_to_a_workspace(model):
    return [key for key in model._meta.local_fields if key.related_model is Workspace]


def held_models():
    return [m for m in apps.get_models() if keys_to_a_workspace(m)]


def crossings():
    """The keys that lead from a row of one workspace to a row of another."""
    held = [model for model in apps.get_models() if issubclass(model, Held)]
    return [
        f"{model.__name__}.{key.name}"
        for model in held
        for key in model._meta.local_fields
        if key.related_model in held
        and model._base_manager.filter(**{f"{key.name}__isnull": False})
        .exclude(**{f"{key.name}__workspace": F("workspace")})
        .exists()
    ]


def move(user, slug="ops", **choices):
    return client_of(user).post(f"/workspaces/{slug}/move", {"confirm": True} | choices)


def test_each_table_of_a_workspace_is_either_moved_or_named_as_staying():
    moved = {*parts.SET_UP, *parts.NOTES, *parts.HISTORY}
    unnamed = {*held_models()} - moved - {*parts.STAYING}
    assert not unnamed, "Say in synapse_app/moving/parts.py what a move does with these."
    assert not moved & {*parts.STAYING}


def test_an_account_with_one_of_everything_is_parted_cleanly_whatever_is_chosen(
    db, model, settings
):
    with furnished(model, settings) as things:
        user, own = things["user"], things["workspace"]
        team = workspaces.create(by=user, name="Ops", role="admin")
        assert refusal(move(user)) == (409, "unfinished")
        acts.configure(user, reactions_enabled=False)
        client_of(user).post("/synapse-holds/discard")
        client_of(user).post(f"/synapse-batches/{things['batch'].pk}/release")
        acts.skip_waits()
        acts.work()
        acts.decide(things["approval"], "deny")
        acts.work()
        index.catch_up()
        api, past = client_of(member_of(team, "viewer"), team), Delivery.objects.of(own).count()

        for with_notes, with_history in [(a, b) for a in (False, True) for b in (False, True)]:
            with undone():
                answer = move(user, notes=with_notes, history=with_history)
                assert answer.status_code == 200, answer.data
                assert crossings() == []
                index.catch_up()
                assert len(listed(api, "/synapse-deliveries")) == past * with_history
                assert bool(listed(api, f"/synapse-deliveries?q={MARK}")) == with_history
                assert bool(listed(api, "/synapse-pins")) == with_history
                assert team.sessions.exists() == with_history
                assert (MARK in listed(api, "/notes", "text")) == with_notes
                assert str(things["target"].pk) in listed(api, "/synapse-targets")
                assert listed(client_of(user), "/synapse-targets") == []
                assert user_settings.of(team).instructions == MARK
                assert not team.shares.filter(source="notes").exists()


def test_senders_go_on_as_they_were_and_no_repeat_is_acted_on(user, target):
    workspaces.create(by=user, name="Ops")
    team = Workspace.objects.get(slug="ops")
    direct = TargetFactory(workspace=user.workspace, scheme="bearer")
    RuleFactory(workspace=user.workspace, action="notify", task="Seen")
    acts.post(target, EVENT)
    acts.post(direct, {"id": 1})
    acts.work()
    waiting = acts.send(target)

    assert move(user).data["targets"] == 2

    assert acts.post(target, EVENT, name="synapse").body["duplicate"]
    acts.work(waiting)
    fresh = acts.react(target)
    assert [(each.workspace, each.status) for each in (waiting, fresh)] == [(team, "finished")] * 2
    assert acts.post(direct, {"id": 2}).status == 200
    assert Delivery.objects.of(team).count() == 3
    assert acts.told(user) == ["Seen"] * 2


def test_the_hub_reaches_each_workspace_once_after_a_move(user, target, team):
    teams = TargetFactory(workspace=team)
    move(user)
    personal = TargetFactory(workspace=user.workspace)

    for each in (target, teams, personal):
        assert acts.post(each, EVENT).status == 200

    assert [Delivery.objects.of(each).count() for each in (team, user.workspace)] == [1, 1]


def test_an_event_that_is_stored_just_after_the_move_follows_its_target(user, target, team):
    RuleFactory(workspace=user.workspace)
    body = b'{"event_id": "one", "event_type": "disk.full", "payload": {}}'
    [event] = target.sender.parse(wire.Request({}, body), target.options)
    arrival = intake.admit(target=target, event=event, body=body)
    move(user)

    intake.store([arrival])
    acts.work(arrival.delivery)

    assert (arrival.delivery.workspace, arrival.delivery.reason) == (team, "rule")
    assert acts.post(target, EVENT).body["duplicate"]


def test_a_timer_that_a_worker_holds_fires_once_and_for_the_team(user, team, clock):
    schedules.create(workspace=user.workspace, name="Tea", cron="0 8 * * *", action="notify")
    clock.advance(days=1)
    lease = leases.claim(jobs.queues()[Schedule], holder="another")
    move(user)

    jobs.perform(lease)
    acts.work()

    assert Delivery.objects.get().workspace == team


def test_the_past_outlives_the_team_and_shows_on_none_of_its_pages(user, target, team):
    RuleFactory(workspace=user.workspace)
    private = acts.react(target, event_type="diagnosis.private")
    move(user)

    page = Browser(member_of(team, "owner")).ask("get", f"/w/ops/app/settings/targets/{target.pk}")
    removal.delete_workspace(workspace=team)

    assert (page.status_code, "diagnosis.private" in page.text) == (200, False)
    assert Browser(user).ask("get", f"/app/activity/{private.pk}").status_code == 200


def test_old_links_follow_the_history_for_members_alone(user, target, team, model):
    model.queue(route(), call("notify", message="Full."), "Done.")
    event = acts.react(target)
    file = files.keep(session=event.session, name="a.txt", content=b"A", sources=["members"])
    links = [row.get_absolute_url() for row in (event, file, event.session)]
    links += [f"{links[-1]}?at=1", f"/app/notifications/{Notification.objects.first().pk}"]
    move(user, history=True)

    for link in links:
        assert Browser(user).ask("get", link).url == f"/w/ops{link}"
        assert Browser(user).ask("get", f"/w/ops{link}").status_code in (200, 302)
        assert Browser(UserFactory()).ask("get", link).status_code == 404


def test_a_refusal_names_every_obstacle(user, target, team):
    user_settings.update(workspace=team, editor=user, reactions_enabled=False)
    TargetFactory(workspace=team)
    for workspace in (user.workspace, team):
        config = {"token": "xoxb-1-a"}
        connections.create(workspace=workspace, kind="slack", name="chat", config=config)

    answer = move(user)

    assert refusal(answer) == (409, "name_taken")
    assert all(words in answer.data["detail"] for words in ("“chat”", "Reactions are off"))


def test_an_event_that_awaits_an_approval_keeps_everything_in_place(user, target, team, model):
    model.queue(route(), call("synapse_instructions", op="update", content="Be brief."), "Done.")
    acts.react(target)

    answer = move(user)

    assert (refusal(answer), "1 event." in answer.data["detail"]) == ((409, "unfinished"), True)
    assert Target.objects.get().workspace == user.workspace


@pytest.mark.parametrize(
    ("kind", "config"),
    [("mcp_stdio", {"command": "true"}), ("http", {"url": "http://127.0.0.1:9/"}), ("rule", {})],
)
def test_what_is_for_admins_needs_a_workspace_with_that_role(admin, kind, config):
    team = workspaces.create(by=admin, name="Ops")
    if kind == "rule":
        RuleFactory(workspace=admin.workspace, name="mine", action="route", profile_id="sysadmin")
    else:
        connections.create(workspace=admin.workspace, kind=kind, name="mine", config=config)

    answer = move(admin)
    assert (refusal(answer), "“mine”" in answer.data["detail"]) == ((403, "admin_only"), True)

    workspaces.update(workspace=team, by=admin, role="admin")
    assert move(admin).status_code == 200


def test_a_personal_bot_becomes_a_pairing_that_ends_with_the_membership(
    user, team, telegram, settings, model
):
    settings.NAVI_PUBLIC_URL = ""
    target = bots.connect(workspace=user.workspace, token=telegram.token, owner_id=7)
    shares.add(workspace=user.workspace, source="notes", audience=f"target:{target.pk}")
    RuleFactory(workspace=user.workspace)
    move(user)

    def hear():
        telegram.updates.append(update(7))
        acts.poll()
        return Delivery.objects.of(team).latest("id")

    assert (hear().sources, team.shares.exists()) == (["members"], False)
    member_of(team, "owner")
    members.leave(membership=team.memberships.get(user=user))
    assert (hear().reason, user.channels.exists()) == ("chat_not_allowed", False)


def test_a_team_at_work_keeps_its_settings_and_its_rules_come_first(user, target, team):
    TargetFactory(workspace=team)
    rules = [RuleFactory(workspace=each, position=0) for each in (team, user.workspace)]
    acts.configure(user, instructions="Mine.", daily_token_budget=5)
    user_settings.update(workspace=team, editor=user, instructions="Ours.", reactions_enabled=False)
    assert refusal(move(user)) == (409, "reactions_disabled")
    user_settings.update(workspace=team, editor=user, reactions_enabled=True)

    move(user)
    move(user)

    settings = user_settings.of(team)
    assert (settings.instructions, settings.daily_token_budget) == ("Ours.\n\nMine.", 2_000_000)
    assert [(rule, rule.position) for rule in team.rules.all()] == [(rules[0], 0), (rules[1], 1)]


def test_only_a_confirmed_request_with_a_token_for_the_whole_account_moves(user, target, team):
    bound = {"Authorization": f"Bearer {accounts.create_token(user=user, only_in=team)}"}

    counted = move(user, confirm=False).data
    refused = client_of(user).post("/workspaces/ops/move", {"confirm": True}, headers=bound)

    assert (counted["moved"], counted["targets"]) == (False, 1)
    assert refusal(refused) == (403, "one_workspace")
    writer = {"Authorization": f"Bearer {accounts.create_token(user=user, scopes=['write'])}"}
    assert refusal(client_of(user).post("/workspaces/ops/move", headers=writer)) == (403, "scope")
    assert refusal(move(user, slug=user.workspace.slug)) == (409, "personal")
    assert not team.targets.exists()


def test_the_page_moves_and_both_trails_say_so(user, target, team):
    notes.add(workspace=user.workspace, text="Tea at five")
    browser = Browser(user)
    form = browser.open("/w/ops/app/settings/members/move").forms()[-1]

    assert browser.send(form.press(notes=["on"]))["Location"] == "/w/ops/app/settings/targets"

    entries = [each.audit_entries.latest("id") for each in (user.workspace, team)]
    assert [(each.action, each.actor, each.details["notes"]) for each in entries] == [
        ("set_up.moved_out", user.username, 1),
        ("set_up.moved_in", user.username, 1),
    ]


def test_the_costs_page_explains_what_moved_events_had_cost(user, target, team, model):
    model.queue(route(), "Done.")
    acts.react(target)
    assert "more than the total" not in Browser(user).open("/app/activity/costs").html.text
    move(user, history=True)
    model.queue(route(), "Done.")
    acts.react(Target.objects.get(pk=target.pk))
    assert "more than the total" in Browser(user).open("/w/ops/app/activity/costs").html.text
