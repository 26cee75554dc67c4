import json
import re

import pytest
from playwright.sync_api import expect

from agents.scripted import Answer, call, route
from sessions_app.conversations import chat
from sessions_app.models import Message, Run
from sessions_app.notifications import inbox
from synapse_app.preferences import user_settings
from tests import acts
from tests.factories import SessionFactory
from tests.servers.push_service import push_service
from tests.stack import eventually

STORY = " ".join(f"word{number}" for number in range(80))
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
SLOW = 120_000


@pytest.fixture(scope="module")
def live_variables():
    return {"NAVI_PUSH_ALLOW_PRIVATE": "true"}


@pytest.fixture(autouse=True)
def signed_in(sign_in, user):
    sign_in(user)


@pytest.fixture
def session(user):
    return SessionFactory(workspace=user.workspace, name="Plans")


def say(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def test_a_chat_streams_live_and_survives_a_reload(page, model):
    model.queue(call("list_profiles"), Answer(f"**Well.** {STORY}", chunk_delay=0.15))
    page.goto("/app/sessions")
    page.get_by_role("button", name="New chat").click()
    say(page, "Tell me a story")
    expect(page.locator(".is-live")).to_contain_text("word1 ", timeout=SLOW)
    expect(page.get_by_role("textbox", name="Message")).to_have_value("")
    expect(page.locator("#session-name")).to_have_text("Tell me a story")
    page.reload()
    page.locator(".tool-call summary").click()
    expect(page.locator(".message-assistant:not(.is-live)")).to_have_text([f"Well. {STORY}"])
    expect(page.get_by_text("This session uses: assistant")).to_be_visible()
    expect(page.locator(".message-user")).to_have_text(["Tell me a story"])
    expect(page.locator(".is-live")).to_have_count(0)


def test_stop_ends_the_run_and_a_refused_message_is_not_lost(page, model, session):
    model.queue(Answer(STORY, chunk_delay=2), "Here again.")
    page.goto(session.get_absolute_url())
    say(page, "Go on for ever")
    expect(page.locator(".is-live")).to_contain_text("word0", timeout=SLOW)
    say(page, "Are you there?")
    expect(page.get_by_role("alert")).to_contain_text("still at work")
    page.errors = [error for error in page.errors if "409" not in error]
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("The run was stopped.")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert Run.objects.get().status == "stopped"
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".message-assistant")).to_contain_text(["word0", "Here again."])
    expect(page.get_by_text("Stopped here.")).to_be_visible()
    expect(page.locator(".message-user").last).to_have_text("Are you there?")


def test_erased_turns_leave_an_open_tab_and_what_is_being_typed_stays(page, model, session):
    model.queue("Hello.", "She lives in Tromsø.")
    page.goto(session.get_absolute_url())
    for text, answers in (("Hi", 1), ("Where is Anna?", 2)):
        say(page, text)
        eventually(lambda n=answers: Run.objects.filter(status="finished").count() == n, 120)
        expect(page.locator("#tail[data-active]")).to_have_count(0)
    expect(page.locator(".message-assistant")).to_have_text(["Hello.", "She lives in Tromsø."])
    page.get_by_role("textbox", name="Message").fill("Half a thought")

    other = page.context.new_page()
    other.goto("/app/settings/data")
    other.locator("input[name=q]").fill("anna")
    other.get_by_role("button", name="Count what would go").click()
    other.get_by_role("button", name="Erase for good").click()
    expect(page.locator(".message-user")).to_have_text(["Hi", "(Erased.)"])
    expect(page.locator(".message-assistant")).to_have_text(["Hello.", "(Erased.)"])
    expect(page.get_by_role("textbox", name="Message")).to_have_value("Half a thought")


def test_markup_is_shown_as_text_and_no_image_is_fetched(page, live, model, target):
    image = f"![chart]({live.url}/leak.png)"
    model.queue(
        route(task=f"{MARKUP} {image}"), call("notify", message=MARKUP), f"{MARKUP} {image}"
    )
    delivery = acts.send(target, {"text": MARKUP}, event_type=MARKUP)
    session = eventually(lambda: Run.objects.exclude(ended_at=None).first(), timeout=120).session
    session.messages.filter(role="tool").update(content=MARKUP)
    requested, dialogs = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("dialog", dialogs.append)
    page.goto(session.get_absolute_url())
    for part in ("#session-name", ".session-item", ".event-notice .prose", ".tool-call .code"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    model.queue(Answer(f"{MARKUP} {image} {STORY}", chunk_delay=0.1))
    say(page, MARKUP)
    expect(page.locator(".is-live")).to_contain_text(MARKUP)
    expect(page.locator(".message-assistant.prose")).to_contain_text([MARKUP, MARKUP])
    expect(page.locator("main img, main script")).to_have_count(0)
    page.get_by_role("link", name="Raw envelope").click()
    expect(page).to_have_url(re.compile(f"/app/activity/{delivery.pk}#envelope"))
    assert dialogs == []
    assert [url for url in requested if url.endswith(("leak.png", "/x"))] == []


def test_a_long_session_opens_at_its_end_and_keeps_its_place_going_back(page, session):
    Message.objects.bulk_create(
        Message(session=session, role="user", content=f"[{number}]") for number in range(2000)
    )
    page.goto(session.get_absolute_url())
    expect(page.get_by_text("[1999]")).to_be_in_viewport()
    page.get_by_role("button", name="Show earlier messages").click()
    expect(page.locator(".message-user")).to_have_count(100)
    expect(page.get_by_text("[1950]")).to_be_in_viewport()


def test_the_sidebar_filters_and_a_session_is_renamed_and_deleted(page, user, session):
    SessionFactory(workspace=user.workspace, name="Disk alert", special=True)
    page.goto(session.get_absolute_url())
    page.get_by_label("Service sessions").check()
    expect(page.locator(".session-item")).to_contain_text(["Disk alert", "Plans"])
    page.get_by_label("Search sessions").fill("DISK")
    expect(page.locator(".session-item")).to_have_count(1)
    page.get_by_label("Session menu").click()
    page.get_by_role("button", name="Rename").click()
    page.get_by_label("Name", exact=True).fill("Holiday")
    page.keyboard.press("Enter")
    expect(page.locator(".session-item")).to_contain_text(["Holiday"])
    page.get_by_label("Session menu").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No chats yet")).to_be_visible()


def test_an_approval_appears_live_on_a_phone_and_is_answered_in_its_session(
    page, model, user, target
):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/app/approvals")
    rewrite = call("synapse_instructions", op="update", content="Be brief.", reason="Asked to")
    model.queue(route(), rewrite, "Rewritten.")
    acts.send(target)
    expect(page.locator(".approval ins")).to_have_text("Be brief.", timeout=SLOW)
    expect(page.locator("[data-count=approvals]")).to_have_text("1")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.goto("/app/notifications")
    page.locator(".inbox").get_by_role("link", name="Approval needed").click()
    assert user_settings.of(user.workspace).instructions == ""
    page.get_by_role("button", name="Allow once").click()
    expect(page.locator(".message-assistant")).to_have_text(["Rewritten."])
    expect(page.locator("[data-count=approvals]")).to_be_hidden()
    assert user_settings.of(user.workspace).instructions == "Be brief."
    assert inbox.unread_count(user.memberships.get()) == 0


def test_this_device_is_enabled_and_gets_a_test_push(page, live):
    page.context.grant_permissions(["notifications"])
    with push_service() as service:
        # Chromium subscribes only at its vendor's service, so that one call is stood in for.
        page.add_init_script(f"""
            const fields = {json.dumps(service.subscription())};
            const subscription = {{...fields, toJSON: () => fields, unsubscribe() {{}}}};
            PushManager.prototype.subscribe = async () => subscription;
            PushManager.prototype.getSubscription = async () => subscription;
        """)
        page.goto("/app/notifications")
        page.get_by_role("button", name="Enable on this device").click()
        expect(page.get_by_text("this device", exact=True)).to_be_visible()
        page.get_by_role("button", name="Send a test").click()
        expect(page.locator(".inbox .is-unread")).to_contain_text("test notification")
        [push] = eventually(service.decrypted)
    devtools = page.context.new_cdp_session(page)
    workers = []
    devtools.on(
        "ServiceWorker.workerRegistrationUpdated", lambda e: workers.extend(e["registrations"])
    )
    devtools.send("ServiceWorker.enable")
    eventually(lambda: page.title() and workers)
    arrival = {"origin": live.url, "registrationId": workers[0]["registrationId"]}
    shown = """async () =>
        (await (await navigator.serviceWorker.ready).getNotifications()).map(({body}) => body)"""

    def deliver():
        """Chromium forgets a notification that is listed while it is being shown."""
        devtools.send("ServiceWorker.deliverPushMessage", arrival | {"data": json.dumps(push)})
        page.wait_for_timeout(1000)
        return page.evaluate(shown)

    assert set(eventually(deliver)) == {"This is a test notification."}


def test_a_page_whose_login_has_ended_goes_to_the_login_page(page, user, session):
    page.goto(session.get_absolute_url())
    user.set_password("another long password")
    user.save()
    expect(page).to_have_url(re.compile("/app/login"))
    page.errors = [error for error in page.errors if "WebSocket" not in error]


def test_a_lost_connection_shows_and_heals(page, live, model, session):
    model.queue("Back again.")
    page.goto(session.get_absolute_url())
    live.server.kill()
    live.server.wait()
    expect(page.get_by_text("Connection lost")).to_be_visible()
    chat.send(session=session, content="Sent meanwhile")
    live.start_server()
    expect(page.locator(".message-assistant")).to_have_text(["Back again."], timeout=SLOW)
    expect(page.locator(".message-user")).to_have_text(["Sent meanwhile"])
    expect(page.get_by_text("Connection lost")).to_be_hidden()
    page.errors = [
        error for error in page.errors if not re.search("net::ERR|htmx:|WebSocket", error)
    ]


def test_a_file_over_the_limit_on_bodies_is_sent_read_and_downloaded(page, model, session):
    log = b"All is well.\n" * 500_000 + b"The disk is full.\n"
    model.queue(call("read_file", name="build.log", search="disk"), "It ran out of room.")
    page.goto(session.get_absolute_url())
    chosen = {"name": "build.log", "mimeType": "text/plain", "buffer": log}
    page.get_by_label("Attach files").set_input_files(chosen)
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_text("It ran out of room.")).to_be_visible(timeout=SLOW)
    assert "The disk is full." in model.requests[-1].last
    expect(page.locator("#chosen")).to_be_hidden()
    with page.expect_download() as download:
        page.get_by_role("link", name="build.log").click()
    assert download.value.path().read_bytes() == log


def test_a_deleted_session_leaves_an_open_tab(page, model, session):
    model.queue("Noted.")
    page.goto(session.get_absolute_url())
    say(page, "My address is Elm Street 5.")
    expect(page.locator("#transcript")).to_contain_text("Noted.")
    other = page.context.new_page()
    other.goto(page.url)
    other.get_by_label("Session menu").click()
    other.get_by_role("button", name="Delete").click()
    other.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("#session-name")).to_have_text("Deleted session")
    expect(page.locator("#conversation")).not_to_contain_text("Elm Street")
