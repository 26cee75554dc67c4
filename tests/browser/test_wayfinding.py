"""The user keeps their place: from a notification to its cause, and from a list to a receipt."""

import re

import pytest
from playwright.sync_api import expect

from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.models import Message
from synapse_app.models import Delivery
from tests import acts
from tests.stack import eventually

PHONE = {"width": 390, "height": 844}


@pytest.fixture(autouse=True)
def signed_in(sign_in, user):
    sign_in(user)


def test_a_notification_opens_at_its_cause_or_else_its_receipt(page, model, target):
    report = "The disk is full.\n" + "One more line of the report.\n" * 200
    model.queue(route(), call("notify", message=report), "Done.")
    event = acts.handled(target)
    Message.objects.bulk_create(
        Message(session=event.session, role="user", content=f"[{number}]") for number in range(80)
    )
    page.set_viewport_size(PHONE)
    page.goto("/app/notifications")
    # A live refresh may replace the list while it is measured, and then it has no box.
    assert eventually(page.locator(".inbox").bounding_box)["height"] < PHONE["height"] / 3
    page.get_by_text("Show all of it").click()
    expect(page.locator(".inbox details p")).to_be_visible()

    page.locator(".inbox .row-link").click()
    expect(page.locator(".is-cause", has_text="The disk is full.")).to_be_in_viewport()
    page.get_by_role("button", name="Show the messages in between").click()
    expect(page.locator(".message-user")).to_have_text([f"[{number}]" for number in range(80)])

    chat.delete(session=event.session)
    page.go_back()
    page.locator(".inbox .row-link").click()
    expect(page).to_have_url(re.compile(f"{event.get_absolute_url()}$"))


def test_a_filtered_list_keeps_its_filter_and_its_selection(page, model, target):
    model.script = lambda prompt: Answer("Wrong key.", status=401)
    events = [acts.handled(target, event_type=name) for name in ("disk.a", "disk.b", "mail")]
    page.goto("/app/activity")
    page.locator("#dismiss-failures").click()
    page.get_by_role("searchbox").fill("disk")
    rows = page.locator("#deliveries tbody tr")
    expect(rows).to_have_count(2)

    page.get_by_role("link", name="disk.a").click()
    page.locator("#back").click()
    expect(page.get_by_role("searchbox")).to_have_value("disk")
    expect(page.locator("#replay-selected")).to_be_disabled()

    page.get_by_label("Select all").check()
    with page.expect_response(re.compile(r"/app/activity\?")):
        events.append(acts.handled(target, event_type="disk.late"))
    expect(page.get_by_text("2 selected")).to_be_visible()
    expect(page.locator("#resume-selected")).to_be_disabled()
    page.locator("#replay-selected").click()
    page.get_by_role("dialog").get_by_role("button", name="Replay").click()
    expect(page.get_by_text("Replayed 2 events.")).to_be_visible()
    expect(rows).to_have_count(3)
    assert [Delivery.objects.get(pk=event.pk).attempt for event in events] == [2, 2, 1, 1]


def test_held_events_name_their_conversation_and_are_picked_by_keyboard(page, model, target, user):
    acts.configure(user, loop_limit_runs=1)
    model.script = lambda prompt: route(session_key="order:17") if prompt.is_dispatch else "Done."
    _, first, second = (acts.handled(target) for _ in range(3))
    page.goto("/app/activity?status=held")
    rows = page.locator("#deliveries tbody tr")
    expect(rows).to_contain_text(["order:17", "order:17"])
    page.locator(f"#select-{first.pk}").press("Space")
    page.locator("#resume-selected").press("Enter")
    expect(page.get_by_text("Resumed 1 event.")).to_be_visible()
    expect(rows.get_by_role("checkbox")).to_have_id(f"select-{second.pk}")
