"""Making a team and managing its members, by the pages alone."""

from urllib.parse import urlsplit

from sessions_app.accounts import accounts
from sessions_app.models import Workspace
from tests.crawler import Browser, Page
from tests.factories import UserFactory, member_of
from tests.rest import client_of

MEMBERS = "/w/ops/app/settings/members"


def press(browser, url, action, **typed):
    [form] = [each for each in browser.open(url).forms() if each.action.endswith(action)]
    return browser.send(form.press(**typed))


def test_a_team_is_made_and_its_link_admits_one_person(user):
    owner, ann = Browser(user), UserFactory()

    assert press(owner, "/app/teams/new", "/new", name=[" Ops "])["Location"] == MEMBERS
    shown = press(owner, MEMBERS, "/invitations", role=["viewer"])
    field = Page(MEMBERS, False, shown).html.select_one("#invitations .callout")
    link = urlsplit(field.select_one("code").text).path
    Browser(ann).ask("post", link)

    assert "no-store" in shown["Cache-Control"]
    assert ann.memberships.get(workspace__slug="ops").role == "viewer"
    assert link not in owner.ask("get", MEMBERS).text


def test_only_an_admin_is_offered_the_admin_role_and_gets_it(user, admin):
    for person, name in ((user, "plain"), (admin, "wide")):
        press(Browser(person), "/app/teams/new", "/new", name=[name], is_admin=["on"])
    assert [Workspace.objects.get(slug=s).role for s in ("plain", "wide")] == ["user", "admin"]


def test_a_link_is_withdrawn(user, team):
    press(Browser(user), MEMBERS, "/invitations")
    press(Browser(user), MEMBERS, "/withdraw")
    assert not team.invitations.exists()


def test_the_last_owner_leaves_only_once_there_is_another(user, team):
    owner, ann = Browser(user), team.memberships.get(user=member_of(team, "viewer"))
    own_page = f"{MEMBERS}/{team.memberships.get(user=user).pk}"

    assert press(owner, MEMBERS, "/leave")["Location"] == MEMBERS
    assert "is the last owner" in press(owner, own_page, own_page, role=["viewer"]).text
    press(owner, f"{MEMBERS}/{ann.pk}", f"/{ann.pk}", role=["owner"])

    assert press(owner, MEMBERS, "/leave")["Location"] == "/app/"
    assert team.memberships.get() == ann


def test_someone_who_is_removed_loses_pages_and_tokens_at_once(user, team):
    ann = member_of(team, "responder")
    browser, api = Browser(ann), client_of(ann, team)
    accounts.create_token(user=ann, only_in=team)

    press(Browser(user), f"{MEMBERS}/{team.memberships.get(user=ann).pk}", "/remove")

    assert (browser.ask("get", MEMBERS).status_code, api.get("/members").status_code) == (404, 404)
    assert not ann.api_tokens.filter(only_in=team).exists()


def test_a_workspace_is_deleted_only_by_its_typed_slug(user, team):
    owner, page = Browser(user), f"{MEMBERS}/workspace"
    press(owner, page, "/workspace", name=["Night shift"])

    assert press(owner, page, "/delete", slug=["Night shift"]).status_code == 400
    assert Workspace.objects.get(slug="ops").name == "Night shift"
    assert press(owner, page, "/delete", slug=["OPS "])["Location"] == "/app/"
    assert not Workspace.objects.filter(slug="ops").exists()
