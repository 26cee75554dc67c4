from playwright.sync_api import expect

from sessions_app.queue import worker
from synapse_app.backtests import pins
from synapse_app.models import Backtest
from synapse_app.preferences import user_settings
from synapse_app.routing import rulebook
from tests import acts
from tests.stack import eventually
from tests.synapse_app.backtests.scenes import effects, obedient


def test_a_draft_that_breaks_a_pin_is_shown_before_it_is_saved(page, sign_in, model, user, target):
    model.script = obedient
    deploy = acts.handled(target, event_type="deploy.failed")
    acts.handled(target, event_type="todo.created")
    sign_in(user)
    page.goto(deploy.get_absolute_url())
    page.get_by_role("link", name="Pin the right routing").click()
    page.get_by_role("button", name="Pin it").click()
    expect(page.get_by_text("Must react")).to_be_visible()
    before = effects()
    model.requests.clear()

    page.goto("/app/settings/instructions")
    page.locator("[name=dispatcher_instructions]").fill("skip deploy.failed")
    page.get_by_role("button", name="Backtest this draft").click()
    expect(page.get_by_role("heading", name="Estimated cost")).to_be_visible()
    assert model.requests == []
    page.get_by_role("button", name="Start the backtest").click()

    expect(page.get_by_role("alert")).to_contain_text("Breaks 1 of 1 pinned case.")
    expect(page.get_by_role("alert")).to_contain_text("Pinned to react, but it would skip.")
    expect(page.get_by_text("1 of 2 events would change")).to_be_visible()
    assert effects() == before
    assert [prompt.is_dispatch for prompt in model.requests] == [True, True]
    assert user_settings.of(user.workspace).dispatcher_instructions == ""

    page.get_by_role("button", name="Save this draft").click()
    page.get_by_role("button", name="Save anyway").click()
    expect(page.locator("[name=dispatcher_instructions]")).to_have_value("skip deploy.failed")


def test_a_rule_is_made_from_an_event_with_a_live_preview(page, sign_in, model, user, target):
    model.script = obedient
    first, _ = (
        acts.handled(target, {"chat": chat}, event_type="chat.message") for chat in ("a1", "b2")
    )
    rulebook.create(workspace=user.workspace, name="Older", event_type="ping", action="ignore")
    sign_in(user)
    page.goto(first.get_absolute_url())
    page.get_by_role("link", name="Make a rule from this event").click()
    preview = page.locator("#preview")
    expect(preview).to_contain_text("Matches 2 of the last 2 events")
    expect(preview).to_contain_text("Key b2")
    page.get_by_label("Condition").fill("payload.chat = 'a1'")
    expect(preview).to_contain_text("At position 14")
    page.get_by_label("Condition").fill("payload.chat == 'a1'")
    expect(preview).to_contain_text("Matches 1 of the last 2 events")
    page.get_by_role("button", name="Save rule").click()
    page.get_by_role("button", name="Move up: route chat.message").click()
    expect(page.locator("#rules > li").first).to_contain_text("route chat.message")
    assert (
        acts.handled(target, {"chat": "a1"}, event_type="chat.message").rule == "route chat.message"
    )


def test_the_command_leaves_the_work_to_a_running_server(live, model, user, target):
    model.script = obedient
    pins.pin(delivery=acts.handled(target), action="skip")
    eventually(worker.alive().exists)  # Emptying the database took the worker's row too.
    # The model's name tells which process made the call.
    done = live.manage("backtest", user.username, check=False, NAVI_MODEL="openai/unused")
    assert (done.returncode, Backtest.objects.get().status) == (1, "finished")
    assert "BROKEN PIN" in done.stdout
    assert model.requests[-1].body["model"] == "scripted"
