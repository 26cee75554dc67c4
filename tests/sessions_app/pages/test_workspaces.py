"""Pages in a shared workspace: they stay in it, and offer each member what their role allows."""

from urllib.parse import urljoin, urlsplit

import pytest
from django.test import Client
from django.urls import reverse

from sessions_app.connections import connections
from sessions_app.models import Membership, OutboxMessage, User
from sessions_app.notifications import channels, inbox, letters
from sessions_app.workspaces import invitations, members, workspaces
from tests.belongings import MARK, furnished, undone
from tests.crawler import Browser, crawl
from tests.factories import PASSWORD, UserFactory

PREFIX = f"/w/{MARK}"
APP = f"{PREFIX}/app/"
ELSEWHERE = {
    *("/api/docs", "/admin/", "/app/logout", "/app/manifest.webmanifest"),
    "/app/settings",  # where quiet hours are set
}


@pytest.fixture
def things(db, model, settings):
    with furnished(model, settings, shared=True) as things:
        config = {"url": "https://mcp.example.com/mcp", "safe_tools": ["add"]}
        connections.create(
            workspace=things["workspace"], kind="mcp_http", name="tools", config=config
        )
        yield things


@pytest.fixture
def ops(user):
    return workspaces.create(by=user, name="Ops", slug=MARK)


def member(workspace, role, **fields):
    return members.add(workspace=workspace, user=UserFactory(**fields), role=role).user


def addresses_on(page):
    for name in ("href", "action", "formaction", "hx-get", "hx-post", "data-url"):
        for element in page.html.select(f"[{name}]:not(#switcher *, #push)"):
            if not element[name].startswith("https://api.slack.com/"):
                yield urlsplit(urljoin(page.url, element[name])).path
    if "Location" in page.response:
        yield urlsplit(page.response["Location"]).path


@pytest.mark.parametrize("role", Membership.Role.values)
def test_every_page_stays_in_its_workspace_and_offers_nothing_that_is_refused(things, role):
    browser = Browser(member(things["workspace"], role))

    pages = crawl(browser, things, under=APP, prefix=PREFIX)

    shown = [page for page in pages if "/login" not in page.url and "/first-run" not in page.url]
    leaving = {
        (page.url, address)
        for page in shown
        for address in addresses_on(page)
        if not (address.startswith((APP, "/static/")) or address in ELSEWHERE)
    }
    presses = {
        (press := form.press(button)).url: press
        for page in shown
        for form in page.forms()
        for button in form.buttons
        if not button.find_parent("fieldset", disabled=True)
    }
    refused = []
    for press in presses.values():
        with undone():
            response = browser.send(press)
        refused += [press.url] * (response.status_code == 403)
        location = response.get("Location") or response.get("HX-Redirect") or APP
        if not location.startswith((APP, "/app/login")) and not press.url.endswith("/leave"):
            leaving.add((press.url, location))
    assert (leaving, refused) == (set(), [])
    assert (f"{APP}approvals/{things['approval'].pk}" in presses) == (role != "viewer")
    assert (f"{APP}settings" in presses) == (role == "owner")
    assert f"{APP}settings/account/tokens" in presses


def test_an_unmarked_view_takes_posts_from_owners_alone(ops):
    browser = Browser(member(ops, "responder"))

    response = browser.ask(
        "post", f"{APP}settings/targets/new", {"token_ref": "a", "scheme": "github"}
    )

    assert response.status_code == 403
    assert "Only an owner of this workspace can do that." in response.text
    assert not ops.targets.exists()


def test_a_removed_member_finds_nothing_and_is_led_back_to_their_own_pages(ops):
    person = member(ops, "responder")
    browser = Browser(person)
    form = browser.open(f"{APP}sessions").forms()[-1]
    members.remove(membership=ops.memberships.get(user=person))

    for response in (browser.send(form.press()), browser.ask("get", f"{APP}activity")):
        assert response.status_code == 404
        assert PREFIX not in response.text
    assert not ops.sessions.exists()


@pytest.mark.parametrize("query", ["", "?next=/app/"])
def test_signing_in_leads_to_the_team_until_the_personal_workspace_is_used(ops, query):
    newcomer = member(ops, "viewer")
    typed = {"username": newcomer.username, "password": PASSWORD}
    assert Client().post(f"/app/login{query}", typed).url == APP
    inbox.create(workspace_id=newcomer.workspace.pk, message="Hello")
    assert Client().post(f"/app/login{query}", typed).url == "/app/"


def test_signing_in_leads_back_to_the_workspace(ops, client):
    assert client.get(f"{APP}approvals")["Location"] == f"/app/login?next={APP}approvals"


@pytest.mark.parametrize("typed", [PREFIX, f"/w/{MARK.upper()}/", f"{PREFIX}/app"])
def test_a_workspaces_short_address_leads_to_its_pages_and_leaves_no_prefix_behind(ops, typed):
    assert Browser(member(ops, "viewer")).ask("get", typed)["Location"] == APP
    assert reverse("home") == "/app/"


def test_a_notification_leads_to_its_workspace_from_the_inbox_and_the_phone(ops, settings):
    settings.NAVI_PUBLIC_URL = "https://navi.test"
    user = member(ops, "viewer", admin=True)
    channels.create(user=user, kind="ntfy", name="phone", config={"url": "http://localhost/a"})

    notification = inbox.create(workspace_id=ops.pk, message="Held", link="/app/activity?q=a")

    link = letters.of(OutboxMessage.objects.get()).link
    assert link == f"https://navi.test{APP}notifications/{notification.pk}"
    assert Browser(user).ask("get", urlsplit(link).path)["Location"] == f"{APP}activity?q=a"


def test_someone_who_works_alone_never_meets_the_word(db, model, settings):
    with furnished(model, settings) as things:
        pages = crawl(Browser(things["user"]), things, under="/app/")

    # Slack has workspaces of its own.
    ours = [page for page in pages if not page.url.endswith("/slack")]
    assert [page.url for page in ours if "workspace" in page.html.get_text().lower()] == []


def test_the_switcher_tells_where_approvals_wait(things):
    browser = Browser(member(things["workspace"], "responder"))

    switcher = browser.open("/app/activity").html.select_one("#switcher")

    assert "1 waiting in other workspaces" in switcher.summary.get_text()
    assert [link["href"] for link in switcher.select("a")] == ["/app/", f"{APP}approvals"]
    assert not browser.open(f"{APP}activity").html.select("#switcher .count")


def test_an_answer_shows_who_gave_it_and_deny_keeps_what_was_typed(things):
    responder = Browser(member(things["workspace"], "responder", username="ana"))
    viewer = Browser(member(things["workspace"], "viewer"))
    form = responder.open(f"{APP}approvals").forms()[-1]

    card = responder.send(form.press(form.element.select_one("[id^=deny]"), comment=["Not today"]))

    assert "comment" in form.values
    assert "by you through the app" in card.text
    answered = viewer.open(f"{APP}approvals/answered").html.get_text()
    assert "by ana through the app" in answered
    assert "ana said: Not today" in answered
    session = viewer.open(f"{APP}sessions/{things['approval'].session_id}")
    assert "by ana through the app" in session.html.get_text()


def test_only_owners_see_a_connections_address(things):
    connection = things["workspace"].connections.get(name="tools")

    for role in Membership.Role.values:
        browser = Browser(member(things["workspace"], role))
        for page in ("connections", f"connections/{connection.pk}"):
            text = browser.ask("get", f"{APP}settings/{page}").text
            assert ("mcp.example.com" in text) == (role == "owner")


def test_personal_things_stay_personal(things):
    person = member(things["workspace"], "owner", quiet_hours="22:00-07:00")
    browser, before = Browser(person), things["workspace"].notifications.count()

    browser.send(browser.open(f"{APP}settings").forms()[-1].press(quiet_hours=["01:00-02:00"]))
    browser.ask("post", f"{APP}notifications/test")

    assert User.objects.get(pk=person.pk).quiet_hours == "22:00-07:00"
    assert things["workspace"].notifications.count() == before
    assert "No channels yet" in browser.ask("get", f"{APP}settings/channels").text


@pytest.fixture
def link(ops, user):
    _, token = invitations.invite(by=ops.memberships.get(user=user), role="responder")
    return f"/app/invitations/{token}"


def test_a_signed_in_person_accepts_an_invitation_once(ops, link):
    person = UserFactory()
    browser = Browser(person)
    press = browser.open(link).forms()[0].press()
    assert not ops.memberships.filter(user=person).exists()

    assert [browser.send(press)["Location"] for _ in range(2)] == [APP, APP]

    assert ops.memberships.get(user=person).role == "responder"
    assert Client().get(link).status_code == 404


def test_a_newcomer_makes_an_account_and_a_refused_one_leaves_the_link_good(ops, user, link):
    client, passwords = Client(), {"password1": PASSWORD, "password2": PASSWORD}

    taken = client.post(link, {"username": user.username.upper(), **passwords})
    joined = client.post(link, {"username": "ana", **passwords}, follow=True)

    assert (taken.status_code, taken["Referrer-Policy"]) == (400, "strict-origin")
    assert joined.redirect_chain[-1][0] == f"{APP}activity"
    assert not ops.memberships.get(user__username="ana").user.is_admin


def test_a_member_who_opens_an_invitation_does_not_use_it_up(user, link):
    browser = Browser(user)

    browser.ask("post", link)

    assert "You are a member already" in browser.ask("get", link).text
