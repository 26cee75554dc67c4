"""Second taps, reloads, Back, old tabs and ended sign-ins."""

import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.contrib.sessions.models import Session as Login
from playwright.sync_api import expect

from agents.scripted import call, route
from sessions_app.connections import connections
from sessions_app.conversations import chat
from synapse_app.backtests import lifecycle
from synapse_app.models import Target
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from tests import acts
from tests.servers.sshd import sshd
from tests.servers.website import website
from tests.stack import eventually

PHONE = {"width": 390, "height": 844}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def tap_twice(page, control, *, apart=350):
    """On the same spot of the screen, whatever is there by then."""
    control.click(trial=True)
    box = eventually(control.bounding_box)
    spot = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.click(*spot)
    page.wait_for_timeout(apart)
    page.mouse.click(*spot)


def slow_down(page, latency=300):
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    speeds = {"downloadThroughput": -1, "uploadThroughput": -1}
    network.send(
        "Network.emulateNetworkConditions", {"offline": False, "latency": latency} | speeds
    )


def excuse(page, text):
    """The console reports a refusal as an error."""
    page.errors[:] = [error for error in page.errors if text not in error]


def test_two_taps_on_allow_run_one_command(page, sign_in, model, admin, admin_target, tmp_path):
    with sshd() as server:
        connections.create(
            workspace=admin.workspace, kind="ssh", name="web", config=server.config()
        )
        for count, name in enumerate(("read", "unread"), 1):
            command = f"touch {tmp_path / name}"
            model.queue(route("sysadmin"), call("ssh_exec", host="web", command=command))
            acts.send(admin_target)
            eventually(lambda count=count: admin.workspace.approvals.count() == count, timeout=120)
        model.queue("Done.")
        page.set_viewport_size(PHONE)
        sign_in(admin)
        page.goto("/app/approvals")
        second = page.locator(f"#allow-{admin.workspace.approvals.latest('id').pk}")
        # Tap the second card's button in the very moment that the refresh moves it.
        page.evaluate(
            """(id) => document.addEventListener("htmx:afterSwap", () => {
              if (document.querySelectorAll(".approval").length > 1 || window.tapped) return;
              window.tapped = true;
              const tap = new MouseEvent("click", {detail: 1, bubbles: true, cancelable: true});
              document.getElementById(id).dispatchEvent(tap);
            })""",
            second.get_attribute("id"),
        )
        tap_twice(page, button(page, "Allow once"))
        expect(page.locator(".toast")).to_contain_text(["touch"])
        expect(page.locator(".approval")).to_have_count(1)
        eventually((tmp_path / "read").exists, timeout=60)

        second.click(trial=True)  # It is free again, and no toast covers it.
        statuses = admin.workspace.approvals.order_by("id").values_list("status", flat=True)
        assert list(statuses) == ["allowed", "pending"]


def test_a_toast_gives_way_to_a_button(page, sign_in, user):
    page.set_viewport_size(PHONE)
    sign_in(user)
    page.goto("/app/settings")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    detail = {"message": "It stays until it is dismissed. " * 5, "level": "error"}
    page.evaluate("(detail) => document.dispatchEvent(new CustomEvent('toast', {detail}))", detail)
    expect(page.locator(".toast")).to_be_in_viewport()
    toast, save = page.locator(".toast").bounding_box(), button(page, "Save").bounding_box()
    assert toast["y"] + toast["height"] < save["y"]


def test_a_second_tap_does_not_answer_the_question_that_the_first_raised(page, sign_in, user):
    rulebook.create(workspace=user.workspace, name="Noise", action="ignore")
    sign_in(user)
    page.goto("/app/settings/rules")
    page.evaluate(
        """() => ["button[aria-label^=Delete]", "#confirm [value=yes]"].forEach((selector) => {
          const tap = new MouseEvent("click", {detail: 1, bubbles: true, cancelable: true});
          document.querySelector(selector).dispatchEvent(tap);
        })"""
    )
    expect(page.get_by_role("dialog")).to_be_visible()
    button(page, "Delete").click()
    expect(page.get_by_text("The rule is deleted.")).to_be_visible()


def test_a_double_click_on_a_slow_line_saves_once(page, sign_in, user):
    sign_in(user)
    page.goto("/app/settings/rules/new")
    slow_down(page)
    tap_twice(page, button(page, "Save rule"), apart=150)
    expect(page.get_by_text("The rule is saved.")).to_be_visible()
    assert user.workspace.rules.count() == 1

    backtest = lifecycle.create(workspace=user.workspace, instructions="A draft")
    eventually(lambda: backtest.refresh_from_db() or backtest.has_ended)
    page.goto(backtest.get_absolute_url())
    tap_twice(page, button(page, "Save this draft"), apart=150)
    expect(page.get_by_text("The draft is saved")).to_be_visible()
    expect(page.get_by_text("Not saved")).to_have_count(0)


def test_a_repeat_that_overlaps_the_first_request_leads_to_the_same_place(page, sign_in, user):
    sign_in(user)
    page.goto("/app/sessions")
    places = page.evaluate(
        """() => Promise.all([1, 2, 3, 4].map(async () => {
          const form = document.getElementById("new-chat");
          return (await fetch(form.action, {method: "POST", body: new FormData(form)})).url;
        }))"""
    )
    assert [
        place.endswith(user.workspace.sessions.get().get_absolute_url()) for place in places
    ] == [True] * 4


def test_a_message_whose_answer_was_lost_is_not_sent_twice(page, sign_in, model, user):
    session = chat.create(workspace=user.workspace)
    model.queue("Hello.")
    sign_in(user)
    page.goto(session.get_absolute_url())
    page.route("**/send", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label("Message", exact=True).fill("Hi")
    page.keyboard.press("Enter")
    expect(page.get_by_text("navi cannot be reached")).to_be_visible()
    expect(page.locator(".message-assistant")).to_have_text("Hello.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("navi ignored the repeat")).to_be_visible()
    assert session.messages.filter(role="user").count() == 1
    page.errors.clear()


def test_reloading_admins_secret_page_makes_no_other_secret(page, sign_in, admin, user):
    sign_in(admin)
    page.goto("/admin/synapse_app/target/add/")
    page.get_by_label("Workspace").select_option(str(user.workspace.pk))
    page.get_by_label("Name (token_ref)").fill("shop")
    button(page, "Save").click()
    expect(page.get_by_text("Copy the secret now")).to_be_visible()
    secret = page.locator("pre").last.inner_text()
    page.reload()
    expect(page.get_by_text("This form was already sent")).to_be_visible()
    assert [target.secret for target in Target.objects.all()] == [secret]
    excuse(page, "status of 409")


def test_back_does_not_bring_an_old_document_in_as_a_new_edit(page, sign_in, user):
    def save(tab, field, text):
        tab.locator(f"[name={field}]").fill(text)
        with tab.expect_navigation():
            button(tab, "Save").click()

    sign_in(user)
    page.goto("/app/settings/instructions")
    save(page, "instructions", "One")
    other = page.context.new_page()
    other.goto("/app/settings/instructions")
    save(other, "instructions", "One Two")
    page.go_back()
    save(page, "dispatcher_instructions", "Route it.")
    assert user_settings.of(user.workspace).instructions == "One Two"


def test_back_from_a_backtest_restores_the_draft_with_the_version_it_was_based_on(
    page, sign_in, user
):
    sign_in(user)
    page.goto("/app/settings/instructions")
    page.locator("[name=instructions]").fill("Mine")
    button(page, "Backtest this draft").click()
    page.wait_for_url("**/backtests/*")
    acts.configure(user, instructions="Theirs")
    page.go_back()
    expect(page.locator("[name=instructions]")).to_have_value("Mine")
    button(page, "Save").click()
    expect(page.get_by_text("Changed meanwhile")).to_be_visible()
    assert user_settings.of(user.workspace).instructions == "Theirs"
    excuse(page, "409")


def test_an_old_settings_tab_writes_what_was_changed_and_shows_a_conflict(page, sign_in, user):
    sign_in(user)
    page.goto("/app/settings")
    acts.configure(user, reactions_enabled=False, daily_token_budget=5, loop_limit_runs=7)
    page.get_by_label("Loop limit").fill("9")
    button(page, "Save").click()
    expect(page.get_by_text("Meanwhile this became “7”")).to_be_visible()
    expect(page.get_by_label("Loop limit")).to_have_value("9")
    expect(page.get_by_label("Loop limit")).to_be_focused()
    assert user_settings.of(user.workspace).loop_limit_runs == 7

    button(page, "Save").click()
    expect(page.get_by_text("The settings are saved.")).to_be_visible()
    saved = user_settings.of(user.workspace)
    assert (saved.reactions_enabled, saved.daily_token_budget) == (False, 5)
    assert saved.loop_limit_runs == 9
    excuse(page, "status of 409")


def test_an_old_rule_tab_keeps_a_newer_condition(page, sign_in, user):
    rule = rulebook.create(workspace=user.workspace, action="ignore")
    sign_in(user)
    page.goto(f"/app/settings/rules/{rule.pk}")
    rulebook.update(rule=rule, condition="payload.noise")
    page.get_by_label("Name", exact=True).fill("Noise")
    button(page, "Save rule").click()
    expect(page.get_by_text("The rule is saved.")).to_be_visible()
    assert list(user.workspace.rules.values_list("name", "condition")) == [
        ("Noise", "payload.noise")
    ]


@pytest.fixture
def sign_in_again(page, user):
    # The live server does not know the quick hasher that the tests use.
    user.password = PBKDF2PasswordHasher().encode("a long password", "salt", iterations=1)
    user.save()

    def sign_in_again():
        page.get_by_label("Username").fill(user.username)
        page.get_by_label("Password").fill("a long password")
        button(page, "Sign in").click()

    return sign_in_again


def test_an_ended_sign_in_loses_no_draft_and_leads_back(page, sign_in, sign_in_again, user, target):
    # A real socket could notice the end first, and leave the page before the button is pressed.
    page.route_web_socket("**/ws/user*", lambda socket: None)
    sign_in(user)
    page.goto("/app/settings/instructions")
    page.locator("[name=instructions]").fill("An hour's work")
    Login.objects.all().delete()
    button(page, "Save").click()
    sign_in_again()
    expect(page.locator("[name=instructions]")).to_have_value("An hour's work")
    expect(page.get_by_text("It is not saved yet.")).to_be_visible()
    button(page, "Save").click()
    expect(page.get_by_text("The instructions are saved.")).to_be_visible()

    page.goto(f"/app/settings/targets/{target.pk}")
    page.get_by_label("Secret", exact=True).fill("never in a draft")
    Login.objects.all().delete()
    button(page, "Send a test event").click()
    sign_in_again()
    expect(page.get_by_role("heading", name=str(target))).to_be_visible()
    assert "never in a draft" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_a_half_typed_message_outlasts_rename_but_not_signing_out(page, sign_in, user):
    sign_in(user)
    page.goto(chat.create(workspace=user.workspace).get_absolute_url())
    page.get_by_label("Message", exact=True).fill("Half a thou")
    page.get_by_label("Session menu").click()
    button(page, "Rename").click()
    page.get_by_label("Name", exact=True).fill("Plans")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_label("Message", exact=True)).to_have_value("Half a thou")

    page.get_by_label("Account menu").click()
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    assert "Half a thou" not in page.evaluate("JSON.stringify(sessionStorage)")
    excuse(page, "WebSocket")


def test_back_shows_the_page_and_not_its_live_fragment(page, sign_in, user):
    sign_in(user)
    with page.expect_response(lambda response: "hx-request" in response.request.headers):
        page.goto("/app/notifications")
    page.get_by_role("link", name="Approvals").click()
    page.wait_for_url("**/approvals")
    page.go_back()
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()


def test_a_rule_is_made_and_deleted_by_keyboard_alone(page, sign_in, user):
    def tab_to(control):
        expect(control).to_be_visible()
        for _ in range(50):
            page.keyboard.press("Tab")
            if control.evaluate("(control) => control === document.activeElement"):
                return expect(control).to_be_in_viewport()
        pytest.fail(f"Tab never reaches {control}")

    def press(control):
        tab_to(control)
        page.keyboard.press("Enter")

    page.set_viewport_size(PHONE)
    sign_in(user)
    page.goto("/app/settings")
    press(page.get_by_label("Account menu"))
    press(page.get_by_role("link", name="Rules", exact=True))
    press(page.get_by_role("link", name="Add a rule"))
    tab_to(page.get_by_label("Name", exact=True))
    page.keyboard.type("Noise\n")
    press(button(page, "Delete: Noise"))
    press(button(page, "Delete"))
    expect(page.get_by_text("The rule is deleted.")).to_be_visible()
    assert not user.workspace.rules.exists()


def test_reloading_a_conflict_keeps_the_draft_and_what_was_added_to_it(page, sign_in, user):
    sign_in(user)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/app/settings/instructions")
    editor = page.locator("[name=instructions]")
    editor.fill("Mine")
    acts.configure(user, instructions="Theirs")
    button(page, "Save").click()
    expect(page.get_by_text("Changed meanwhile")).to_be_visible()
    editor.fill("Mine and theirs")

    page.reload()

    expect(editor).to_have_value("Mine and theirs")
    assert user_settings.of(user.workspace).instructions == "Theirs"
    excuse(page, "status of 409")


@pytest.mark.parametrize("pressed", ["Save", "Test"])
def test_the_warning_to_give_a_password_again_leads_to_its_field(page, sign_in, admin, pressed):
    with sshd() as server:
        config = server.config()
    host = connections.create(workspace=admin.workspace, kind="ssh", name="web", config=config)
    page.set_viewport_size(PHONE)
    sign_in(admin)
    page.goto(f"/app/settings/connections/{host.pk}")
    page.get_by_label("Address").fill("localhost")

    button(page, pressed).click()

    expect(page.get_by_text("Give them again")).to_be_in_viewport()
    expect(page.get_by_label("Private key")).to_be_focused()
    page.keyboard.insert_text(config["private_key"])
    button(page, "Save").click()
    expect(page.get_by_text("Saved web.")).to_be_visible()
    excuse(page, "status of 400")


def test_several_hosts_take_a_name_an_address_and_a_host_key_each(page, sign_in, admin):
    with sshd() as server:
        config = server.config() | {"safe_commands": ["uptime"]}
        first = connections.create(workspace=admin.workspace, kind="ssh", name="a", config=config)
        sign_in(admin)
        page.goto(f"/app/settings/connections/{first.pk}")
        page.get_by_role("link", name="Copy").click()
        page.get_by_label("Private key").fill(config["private_key"])
        for name in ("b", "c"):
            expect(page.get_by_label("Address")).to_have_value("")
            page.get_by_label("Name", exact=True).fill(name)
            page.get_by_label("Address").fill(config["address"])
            button(page, "Fetch the host key").click()
            expect(page.get_by_text("Compare this fingerprint")).to_be_visible()
            button(page, "Save, and add one like it").click()
            expect(page.get_by_text(f"Saved {name}.")).to_be_visible()

    configs = [connections.config_of(each) for each in admin.workspace.connections.all()]
    assert configs == [connections.config_of(first)] * 3


def test_a_mended_feed_stops_saying_that_it_cannot_be_read(page, sign_in, admin):
    with website() as site:
        site.serve("/status", "All is well.")
        sign_in(admin)
        page.goto("/app/settings/connections/new/feed")
        page.get_by_label("Name").fill("status")
        page.get_by_label("URL").fill(f"{site.origin}/mistyped")
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.locator("#polling")).to_contain_text("navi cannot read from it")
        page.get_by_label("URL").fill(f"{site.origin}/status")
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.locator("#polling")).to_contain_text("It last worked")
