import json
import re

from playwright.sync_api import expect

from agents.scripted import call, route, skip
from synapse_app.models import Delivery
from tests import acts
from tests.factories import RuleFactory, TargetFactory
from tests.stack import eventually

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def send(live, target, event_id, event_type):
    body = json.dumps(
        {"event_id": event_id, "event_type": event_type, "payload": {"text": HOSTILE}}
    ).encode()
    headers = target.sender.sign(body, target.secret, target.options)
    with live.client() as sender:
        sender.post(target.path, content=body, headers=headers).raise_for_status()


def test_an_event_appears_live_and_is_replayed_from_its_receipt(page, sign_in, live, model, user):
    target = TargetFactory(workspace=user.workspace)
    model.queue(route(task=HOSTILE, understood=HOSTILE), call("notify", message=HOSTILE), HOSTILE)
    sign_in(user)
    page.goto("/app/activity")
    expect(page.get_by_text("No events yet")).to_be_visible()

    send(live, target, "1", HOSTILE)
    expect(page.locator("#deliveries").get_by_text("Finished")).to_be_visible()
    expect(page.locator("#chart .legend").first).to_have_text("1 finished")
    page.locator("#deliveries").get_by_role("link", name=HOSTILE).click()

    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(page.locator(".answer")).to_have_text(HOSTILE)
    expect(page.locator("#envelope")).to_contain_text(HOSTILE)
    expect(page.locator("main img, main script")).to_have_count(0)

    model.queue(skip("Handled before."))
    page.get_by_role("button", name="Replay").click()
    page.get_by_role("dialog").get_by_role("button", name="Replay from the start").click()
    expect(page.get_by_text("Handled before.")).to_be_visible()
    expect(page.locator("#attempt-1 > summary")).to_contain_text("Finished")


def test_a_filter_and_a_question_survive_the_events_that_arrive(page, sign_in, live, model, user):
    target = TargetFactory(workspace=user.workspace)
    acts.configure(user, daily_token_budget=0)
    model.script = lambda prompt: skip()
    send(live, target, "1", "disk.full")
    send(live, target, "2", "mail.received")
    sign_in(user)
    page.goto("/app/activity")
    rows = page.locator("#deliveries tbody tr")

    page.get_by_role("searchbox").fill("DISK")
    expect(rows).to_have_count(1)
    expect(page).to_have_url(re.compile("q=DISK"))
    send(live, target, "3", "disk.slow")
    expect(rows.filter(has_text="Held")).to_have_count(2)
    expect(rows).to_have_count(2)

    page.locator("#discard-budget").click()
    send(live, target, "4", "disk.hot")
    eventually(lambda: Delivery.objects.filter(status="held").count() == 4)

    page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    expect(page.get_by_text("Discarded 4 events.")).to_be_visible()


def test_a_toast_names_its_event_and_an_erased_event_leaves_an_open_receipt(
    page, sign_in, live, user
):
    target = TargetFactory(workspace=user.workspace)
    RuleFactory(workspace=user.workspace, action="notify", task="Look.")
    sign_in(user)
    page.goto("/app/activity")
    send(live, target, "1", "todo.created")
    expect(page.locator("#deliveries").get_by_text("Finished")).to_be_visible()
    page.locator("#deliveries").get_by_role("link", name=HOSTILE).click()
    expect(page.locator("#envelope")).to_be_visible()
    page.wait_for_load_state("networkidle")

    send(live, target, "2", "todo.created")
    expect(page.locator(".toast small")).to_have_text(HOSTILE)

    other = page.context.new_page()
    other.goto(f"{page.url}/erase")
    other.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("There is nothing here")).to_be_visible()
    page.errors[:] = [error for error in page.errors if "404" not in error]
