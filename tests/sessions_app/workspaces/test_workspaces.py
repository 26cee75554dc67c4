import pytest
from rest_framework.test import APIClient

from sessions_app.accounts import accounts, removal
from sessions_app.errors import Conflict
from sessions_app.models import User, Workspace
from sessions_app.workspaces import members, workspaces
from synapse_app.models import UserSettings
from tests import acts
from tests.factories import RuleFactory, TargetFactory, UserFactory, member_of
from tests.navi_project.commands import manage
from tests.rest import client_of, listed, refusal


def test_a_personal_workspace_follows_its_person_however_either_is_written(user):
    def stored():
        return Workspace.objects.values_list("name", "role", "time_zone", "is_active").get()

    user.username, user.role = "ida", "admin"
    user.save()
    assert stored() == ("ida", "admin", "", True)
    User.objects.filter(is_active=True).update(is_active=False, time_zone="Asia/Tokyo")
    assert stored() == ("ida", "admin", "Asia/Tokyo", False)
    own = Workspace.objects.get()
    own.role, own.is_active = "user", True
    own.save()
    assert stored() == ("ida", "admin", "Asia/Tokyo", False)


def test_a_workspace_is_made_from_a_name_and_holds_its_own_rows(user):
    api = client_of(user)
    made = api.post("/workspaces", {"name": "  Night  Shift "}).json()
    assert made == {
        "slug": "night-shift",
        "name": "Night Shift",
        "role": "user",
        "is_personal": False,
        "member_role": "owner",
    }
    assert listed(api, "/workspaces", "is_personal") == [False, True]
    there = {"Navi-Workspace": " Night-Shift "}
    assert api.post("/synapse-rules", {"action": "ignore"}, headers=there).status_code == 201
    assert (
        len(api.get("/synapse-rules", headers=there).data["results"]),
        listed(api, "/synapse-rules"),
    ) == (1, [])


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ({"slug": "OPS"}, (409, "taken")),
        ({"slug": "personal-99999"}, (400, "invalid")),
        ({"slug": "a/b"}, (400, "invalid")),
        ({"name": "Дежурство"}, (400, "invalid")),
        ({}, (400, "invalid")),
        ({"name": "Root", "role": "admin"}, (403, "admin_only")),
    ],
)
def test_a_workspace_that_cannot_be_is_refused(user, team, body, answer):
    assert refusal(client_of(user).post("/workspaces", body)) == answer


def test_only_an_admin_gives_the_admin_role_and_it_is_the_workspaces_that_counts(user, team):
    boss = member_of(team, "owner", admin=True)
    assert listed(client_of(boss, team), "/profiles") == ["assistant"]
    assert refusal(client_of(user).patch("/workspaces/ops", {"role": "admin"}))[0] == 403
    assert client_of(boss).patch("/workspaces/ops", {"role": "admin"}).data["role"] == "admin"
    assert "sysadmin" in listed(client_of(user, team), "/profiles")
    assert refusal(client_of(user, team).get("/sessions?all=true")) == (403, "admin_only")


def test_a_personal_workspace_is_not_changed_shared_or_deleted(admin):
    api, url = client_of(admin), f"/workspaces/{admin.workspace.slug}"
    answers = [
        api.patch(url, {"role": "user"}),
        api.delete(url),
        api.post("/invitations", {"role": "viewer"}),
        api.delete(f"/members/{admin}"),
    ]
    assert {*map(refusal, answers)} == {(409, "personal")}


def test_a_new_workspace_is_no_way_round_a_token_ceiling(user):
    UserSettings.objects.update(token_ceiling=10)
    assert refusal(client_of(user).post("/workspaces", {"name": "More"})) == (403, "admin_only")


def test_the_zone_is_the_workspaces_and_quiet_hours_are_the_persons(user, team):
    other = member_of(team, "viewer")
    change = {"time_zone": "Asia/Tokyo", "quiet_hours": "22-7"}
    assert (
        client_of(user, team).put("/synapse-settings", change).data["quiet_hours"] == "22:00-07:00"
    )
    seen = [client_of(*who).get("/synapse-settings").data for who in ([user], [other, team])]
    assert [(s["time_zone"], s["quiet_hours"]) for s in seen] == [
        ("UTC", "22:00-07:00"),
        ("Asia/Tokyo", ""),
    ]


def test_the_last_owner_cannot_go_and_anybody_else_can(user, team):
    api, ann = client_of(user, team), member_of(team, "viewer", username="Ann.Lee@example.com")
    member_of(team, "owner", is_active=False)
    assert refusal(api.delete(f"/members/{user}")) == (409, "last_owner")
    assert refusal(api.patch(f"/members/{user}", {"role": "viewer"})) == (409, "last_owner")
    assert api.patch("/members/ann.lee@example.com", {"role": " Owner"}).data["role"] == "owner"
    assert api.patch(f"/members/{user}", {"role": "viewer"}).status_code == 200
    assert api.delete(f"/members/{user}").status_code == 204
    assert str(user) not in listed(client_of(ann, team), "/members", "username")


def invite(user, team, role="responder"):
    return client_of(user, team).post("/invitations", {"role": role}).data


def accept(user, invitation):
    return client_of(user).post("/invitations/accept", {"token": f" {invitation['token']}\r\n"})


def test_an_invitation_works_once_and_its_token_is_shown_once(user, team):
    invitation, ann = invite(user, team), UserFactory()
    assert invitation["url"].endswith(invitation["token"])
    assert invitation["token"] not in client_of(user, team).get("/invitations").text
    assert refusal(accept(user, invitation)) == (409, "already_member")
    assert accept(ann, invitation).data["member_role"] == "responder"
    assert refusal(accept(UserFactory(), invitation)) == (404, "dead_link")
    assert listed(client_of(user, team), "/invitations") == []


@pytest.mark.parametrize("end", ["expired", "withdrawn", "demoted", "removed", "deactivated"])
def test_an_invitation_ends_with_its_time_or_its_makers_right(user, team, clock, end):
    maker, api = member_of(team, "owner"), client_of(user, team)
    invitation = invite(maker, team)
    {
        "expired": lambda: clock.advance(days=7, seconds=1),
        "withdrawn": lambda: api.delete(f"/invitations/{invitation['id']}"),
        "demoted": lambda: api.patch(f"/members/{maker}", {"role": "responder"}),
        "removed": lambda: api.delete(f"/members/{maker}"),
        "deactivated": lambda: User.objects.filter(pk=maker.pk).update(is_active=False),
    }[end]()
    assert refusal(accept(UserFactory(), invitation)) == (404, "dead_link")


def test_a_full_workspace_takes_nobody_and_the_link_stays_good(user, team, monkeypatch):
    monkeypatch.setattr(members, "MAX_MEMBERS", 2)
    invitation, late, other = invite(user, team), UserFactory(), member_of(team, "viewer")
    assert refusal(accept(late, invitation)) == (409, "limit")
    assert "at most 2 members" in invite(user, team)["detail"]
    members.leave(membership=other.memberships.get(workspace=team))
    assert accept(late, invitation).status_code == 200


def test_a_token_for_one_workspace_works_nowhere_else(admin):
    team = workspaces.create(by=admin, name="Ops")
    rule = RuleFactory(workspace=team)
    token = manage("api_token", admin, "--workspace", "ops").out.strip()
    api = APIClient(headers={"Authorization": f"Bearer {token}"})
    assert (listed(api, "/synapse-rules"), listed(api, "/workspaces", "slug")) == (
        [rule.pk],
        ["ops"],
    )
    own = admin.workspace.slug
    assert api.get("/synapse-rules", headers={"Navi-Workspace": own}).status_code == 404
    assert api.get(f"/workspaces/{own}").status_code == 404
    beyond = [
        api.get("/channels"),
        api.get("/push-subscriptions"),
        api.get("/sessions?all=true"),
        api.post("/workspaces", {"name": "More"}),
        api.post("/invitations/accept", {"token": "any"}),
    ]
    assert {*map(refusal, beyond)} == {(403, "one_workspace")}
    assert api.get("/metrics").status_code == 401


def test_commands_take_a_workspace_and_mind_the_accounts_role(user, team):
    assert not manage("add_user", "ann", "--workspace", "OPS").error
    assert "Only an owner" in manage("add_target", "ann", "hub", "--workspace", "ops").error
    assert "not a member" in manage("api_token", UserFactory(), "--workspace", "ops").error
    assert "no workspace" in manage("backtest", user, "--workspace", "opz").error
    assert not manage("add_member", "ann", "--workspace", "ops", "--role", "owner").error
    assert not manage("add_target", "ann", "hub", "--workspace", "ops").error
    RuleFactory(workspace=team)
    acts.react(team.targets.get())

    def chosen(*options):
        return manage("replay", "--status", "skipped", "--dry-run", *options).out

    assert "Chosen: 1" in chosen("--workspace", "ops")
    assert "Chosen: 0" in chosen("--user", "ann")


def test_a_shared_workspace_outlives_its_last_owner(user, team):
    ann, target = member_of(team, "viewer"), TargetFactory(workspace=team)
    RuleFactory(workspace=team, action="notify", task="It came.")
    User.objects.filter(pk=user.pk).update(is_active=False)
    assert acts.react(target).status == "finished"
    with pytest.raises(Conflict, match="last owner of Ops"):
        removal.delete(user=user)
    members.change_role(membership=ann.memberships.get(workspace=team), role="owner")
    removal.delete(user=user)
    assert acts.react(target).status == "finished"
    assert listed(client_of(ann, team), "/notifications", "message") == ["It came."] * 2


def test_deleting_a_workspace_leaves_its_members_all_else(user, team, target):
    acts.send(TargetFactory(workspace=team))
    bound = accounts.create_token(user=user, only_in=team)
    assert client_of(user).delete("/workspaces/ops").status_code == 204
    assert (list(Workspace.objects.all()), accounts.find_token(bound)) == ([user.workspace], None)
    assert listed(client_of(user), "/synapse-targets") == [str(target.pk)]
