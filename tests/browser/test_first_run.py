"""A new installation, from the link that `serve` prints to a replayed event."""

import re

import pytest
from playwright.sync_api import expect

from agents.scripted import Answer, call, route
from tests import acts
from tests.factories import PASSWORD
from tests.forks import ForkedStack
from tests.stack import eventually, model_variables

# Too long to end during the test, so whatever the page shows of it was streamed.
ENDLESS = Answer(" ".join(f"word{number}" for number in range(5000)), chunk_delay=0.1)


@pytest.fixture
def live(model):
    """In place of the shared processes: an installation with no data at all."""
    with ForkedStack(**model_variables(model)) as stack:
        yield stack.start()
        print(stack.log)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def create_the_admin(page, live):
    link = eventually(lambda: re.search(r"http\S+/first-run\?token=\S+", live.log))[0]
    referrers = []
    page.on("request", lambda request: referrers.append(request.headers.get("referer", "")))
    page.goto(link)
    page.get_by_label("Username").fill("ida")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password confirmation").fill(PASSWORD)
    press(page, "Create the account")
    expect(page.get_by_role("heading", name="Set up navi")).to_be_visible()
    assert "token=" not in "".join(referrers)
    with live.client() as stranger:
        assert stranger.get(link).status_code == 403


def work_through_the_checklist(page, model):
    done = page.locator(".checklist > .is-done")
    model.script = acts.pass_the_model_test
    press(page, "Test the model")
    expect(page.get_by_text("passed its result to another.")).to_be_visible(timeout=90_000)

    follow(page, "Add a target")
    page.get_by_label("Name", exact=True).fill("My hub")
    press(page, "Add the target")
    expect(page.get_by_text("Copy the secret now")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="My hub")).to_be_visible()
    expect(page.get_by_text("Copy the secret now")).to_be_hidden()
    follow(page, "Continue the set-up")

    press(page, "Use these starters")
    expect(done).to_have_count(3)
    press(page, "Switch on")
    expect(done).to_have_count(4)
    model.queue(route(task="Confirm the test event."), ENDLESS)
    press(page, "Send a test event")
    page.wait_for_url(re.compile(r"/app/activity/\d+$"))


def watch_the_reaction(page):
    follow(page, "Synapse: navi.test")
    expect(page.locator(".event-notice")).to_contain_text("Confirm the test event.")
    expect(page.locator(".session-item.is-service")).to_be_visible()
    streaming = page.locator(".is-live")
    expect(streaming).to_contain_text("word0")
    expect(streaming).to_contain_text(f"word{len(streaming.inner_text().split()) + 2}")
    press(page, "Stop")
    expect(streaming).to_be_hidden()


def edit_and_restore_instructions(page):
    follow(page, "Settings")
    follow(page, "Instructions")
    editor = page.get_by_role("textbox", name="Reaction instructions")
    starter = editor.input_value()
    editor.fill("Ignore everything.")
    page.get_by_label("Reason for the change").fill("A quiet week")
    press(page, "Save")
    expect(page.get_by_text("The instructions are saved.")).to_be_visible()

    follow(page, "History of the reaction instructions")
    expect(page.get_by_text("A quiet week")).to_be_visible()
    expect(page.locator(".diff ins")).to_have_text("Ignore everything.")
    press(page, "Restore version 1")
    expect(page.get_by_text("Version 1 is restored.")).to_be_visible()
    follow(page, "Instructions")
    expect(editor).to_have_value(starter)
    return starter


def test_from_the_printed_link_to_a_live_reaction_and_its_replay(page, live, model):
    create_the_admin(page, live)
    work_through_the_checklist(page, model)
    receipt = page.url
    watch_the_reaction(page)
    restored = edit_and_restore_instructions(page)

    model.queue(route(), call("notify", message="The test arrived."), "I have told you.")
    page.goto(receipt)
    page.locator("#replay").click()
    expect(page.locator("#receipt")).to_contain_text("Replayed, attempt 2")
    expect(page.locator("#receipt")).to_contain_text("I have told you.")
    expect(page.locator("#receipt > header .badge")).to_have_text("Finished")
    assert restored in model.requests[-1].system
