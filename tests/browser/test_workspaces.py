"""A team in the browser: an invitation, live pages, the switcher and a removal."""

import json

import pytest
from playwright.sync_api import expect

from agents.scripted import call, route
from sessions_app.conversations import chat
from sessions_app.workspaces import invitations, members
from tests import acts
from tests.browser.test_forms import PHONE, button, excuse, tap_twice
from tests.factories import PASSWORD, TargetFactory, member_of
from tests.servers.push_service import push_service


@pytest.fixture(scope="module")
def live_variables():
    return {"NAVI_PUSH_ALLOW_PRIVATE": "true"}


CRAMPED = """() => {
  const texts = [...document.querySelectorAll(".nav a")].map((link) => {
    const range = document.createRange();
    range.selectNode([...link.childNodes].find((node) => node.nodeValue?.trim()));
    return range.getBoundingClientRect();
  });
  const edges = [-2, ...texts.flatMap(({left, right}) => [left, right]), innerWidth + 2];
  return edges.some((edge, i) => i % 2 && edge - edges[i - 1] < 4);
}"""


def test_a_newcomer_joins_answers_an_approval_and_is_removed(page, model, team):
    owner = team.memberships.get(role="owner")
    _, token = invitations.invite(by=owner, role="responder")
    page.set_viewport_size(PHONE)
    page.goto(f"/app/invitations/{token}")
    page.get_by_label("Username").fill("ana")
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    tap_twice(page, button(page, "Create an account and join"), apart=100)
    page.wait_for_url(f"**/w/{team.slug}/app/activity")

    model.queue(route(), call("synapse_instructions", op="update", content="New."), "Done.")
    acts.send(TargetFactory(workspace=team))
    expect(page.locator("[data-count=approvals]")).to_have_text("1")
    page.goto("/app/activity")
    page.locator("#switcher summary").click()
    page.get_by_role("link", name=f"{team} 1 approval").click()
    button(page, "Allow once").click()
    page.get_by_role("link", name="Answered").click()
    expect(page.get_by_text("by you through the app")).to_be_visible()

    members.remove(membership=team.memberships.get(user__username="ana"))
    expect(page.get_by_text("You no longer have access")).to_be_visible()
    page.reload()
    expect(page.get_by_text("There is nothing here")).to_be_visible()
    excuse(page, "404")
    excuse(page, "WebSocket")


def test_a_viewer_watches_a_session_live(page, sign_in, model, team):
    session = chat.create(workspace=team)
    sign_in(member_of(team, "viewer"))
    page.goto(session.get_absolute_url())
    model.queue(call("notify", message="Look"), "Hello.")

    chat.send(session=session, by=member_of(team, "responder"), content="Hi")

    expect(page.locator(".message-assistant")).to_have_text("Hello.")
    expect(page.locator(".message-author")).to_be_visible()
    expect(page.get_by_label("Message", exact=True)).to_have_count(0)
    page.get_by_role("link", name="Notifications").click()
    page.get_by_role("link", name="Look").click()
    page.wait_for_url(f"**/w/{team.slug}/app/sessions/{session.pk}?at=*")


def test_both_bars_fit_the_narrowest_phone(page, sign_in, team):
    team.name = "A workspace with a name that is far too long for a phone"
    team.save()
    page.set_viewport_size({"width": 320, "height": 568})
    sign_in(member_of(team, "viewer"))

    page.goto(team.page_url("/app/notifications"))

    assert not page.evaluate(CRAMPED)
    expect(page.get_by_label("Account menu")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_device_is_enabled_from_a_shared_workspace_and_is_the_persons_own(page, sign_in, team):
    viewer = member_of(team, "viewer")
    sign_in(viewer)
    page.context.grant_permissions(["notifications"])
    with push_service() as service:
        # Chromium subscribes only at its vendor's service, so that one call is stood in for.
        page.add_init_script(f"""
            const fields = {json.dumps(service.subscription())};
            const subscription = {{...fields, toJSON: () => fields, unsubscribe() {{}}}};
            PushManager.prototype.subscribe = async () => subscription;
            PushManager.prototype.getSubscription = async () => subscription;
        """)
        page.goto(team.page_url("/app/notifications"))

        button(page, "Enable on this device").click()

        expect(page.get_by_text("this device", exact=True)).to_be_visible()
    assert viewer.push_subscriptions.count() == 1
