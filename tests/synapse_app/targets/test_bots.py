import pytest

from agents.scripted import skip
from sessions_app.connections import checks, connections
from sessions_app.errors import Conflict, Refusal
from sessions_app.models import Connection
from synapse_app import replay
from synapse_app.models import Delivery, Target
from synapse_app.preferences import user_settings
from synapse_app.targets import bots, targets
from tests import acts
from tests.factories import TargetFactory
from tests.servers.bot_api import ACCEPT, HANG_UP, refusal, update


@pytest.fixture
def bot(user, telegram):
    return bots.connect(workspace=user.workspace, token=telegram.token, allowed_chats=[7])


def hear(bot, body):
    assert acts.post(bot, body).status == 200
    acts.work(delivery := Delivery.objects.latest("id"))
    return delivery


def test_one_step_makes_the_connection_the_target_and_the_webhook(user, telegram):
    bot = bots.connect(
        workspace=user.workspace, token=f" {telegram.token}\n", allowed_chats="7, -8", queue=True
    )
    assert (bot.token_ref, bot.scheme, bot.is_bot) == ("@navi_test_bot", "telegram", True)
    assert (bot.connection.name, bot.connection.profiles) == ("navi_test_bot", ["assistant"])
    assert connections.config_of(bot.connection).allowed_chats == [7, -8]
    assert telegram.webhook["url"] == f"https://navi.example/webhooks/{bot.pk}"
    assert telegram.webhook["secret_token"] == Target.objects.get().secret
    assert (bot.when_busy, user_settings.of(user.workspace).when_busy) == ("queue", "new_session")


@pytest.mark.parametrize(
    ("arguments", "script", "message"),
    [
        ({"token": "not a token"}, [], "a number, a colon"),
        ({"token": "1:revoked"}, [], "does not accept"),
        ({"allowed_chats": "@friends"}, [], "chat id is a number"),
        ({"name": "?"}, [], "A name has"),
        ({"profiles": ["sysadmin"]}, [], "Only admins"),
        ({}, [ACCEPT, refusal(400, "Bad Request: bad webhook")], "not registered.*bad webhook"),
        ({}, [HANG_UP], "no answer"),
    ],
)
def test_a_failure_leaves_nothing_behind(user, telegram, arguments, script, message):
    telegram.script += script
    with pytest.raises(Refusal, match=message):
        bots.connect(workspace=user.workspace, queue=True, **{"token": telegram.token} | arguments)
    assert (Connection.objects.count(), Target.objects.count(), telegram.webhook) == (0, 0, None)
    assert user_settings.of(user.workspace).when_busy == "new_session"


def test_a_failure_to_store_takes_the_webhook_back(user, telegram, monkeypatch):
    monkeypatch.setattr(targets, "save", lambda target: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bots.connect(workspace=user.workspace, token=telegram.token)
    assert (Connection.objects.count(), telegram.webhook) == (0, None)


def test_without_a_public_address_it_says_which_variable_to_set(user, telegram, settings):
    settings.NAVI_PUBLIC_URL = ""
    with pytest.raises(Conflict, match="NAVI_PUBLIC_URL"):
        bots.connect(workspace=user.workspace, token=telegram.token, mode="webhook")
    assert telegram.calls == []


def test_a_connected_bot_is_not_taken_from_its_target(bot, admin, telegram):
    with pytest.raises(Conflict, match="already connected"):
        bots.connect(workspace=admin.workspace, token=telegram.token)
    assert telegram.webhook["url"].endswith(bot.path)


def test_another_chat_starts_no_reaction_until_it_is_allowed(bot, model):
    delivery = hear(bot, update(-99))
    assert (delivery.status, delivery.reason, model.requests) == ("skipped", "chat_not_allowed", [])
    assert "chat -99" in delivery.detail
    assert [(each.chat.id, each.name) for each in bots.strangers(bot)] == [(-99, "Ann")]
    bots.allow_chat(connection=bot.connection, chat_id=-99)
    assert bots.strangers(bot) == []
    model.queue(skip())
    replay.replay(delivery=delivery)
    acts.work(delivery)
    assert delivery.reason == "dispatcher_skip"


def test_an_update_from_no_chat_starts_no_reaction(bot, model):
    delivery = hear(bot, {"update_id": 1, "inline_query": {"from": {"id": 7}, "query": "hi"}})
    assert (delivery.reason, model.requests) == ("chat_not_allowed", [])


def test_an_update_that_outlives_the_connection_starts_no_reaction(bot, model):
    acts.post(bot, update(7))
    connections.delete(connection=bot.connection)
    acts.work(delivery := Delivery.objects.get())
    assert (delivery.reason, model.requests) == ("chat_not_allowed", [])


@pytest.mark.parametrize("change", [targets.rotate, targets.update])
def test_a_new_secret_is_registered_or_not_stored(bot, user, telegram, change):
    change(target=bot, secret="second")
    assert telegram.webhook["secret_token"] == "second"
    telegram.script.append(refusal(400, "Bad Request: no"))
    with pytest.raises(Refusal, match="not registered"):
        change(target=bot, secret="third")
    TargetFactory(workspace=user.workspace, scheme="telegram", secret="taken")
    with pytest.raises(Refusal, match="has this secret"):
        change(target=bot, secret="taken")
    assert telegram.webhook["secret_token"] == Target.objects.get(pk=bot.pk).secret == "second"


def test_its_target_keeps_its_scheme(bot):
    with pytest.raises(Refusal, match="keeps its scheme"):
        targets.update(target=bot, scheme="bearer")


def test_a_new_token_must_be_the_same_bots_and_is_registered(bot, telegram):
    with pytest.raises(Refusal, match="another bot"):
        connections.update(connection=bot.connection, config={"token": "9:other"})
    telegram.token, telegram.webhook = "123456:renewed", None
    connections.update(connection=bot.connection, config={"token": telegram.token})
    assert telegram.webhook["secret_token"] == bot.secret


@pytest.mark.parametrize(
    "delete",
    [
        lambda bot: connections.delete(connection=bot.connection),
        lambda bot: Connection.objects.all().delete(),
        lambda bot: targets.delete(target=bot),
        lambda bot: bot.workspace.person.delete(),
    ],
)
def test_deleting_ends_the_target_and_the_webhook(
    bot, telegram, delete, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        delete(Target.objects.get())
    assert acts.post(bot, update(7)).status == 401
    assert telegram.webhook is None


@pytest.mark.parametrize("script", [[], [HANG_UP]])
def test_deleting_spares_another_programs_webhook_and_needs_no_answer(
    bot, telegram, script, django_capture_on_commit_callbacks
):
    telegram.webhook = {"url": "https://elsewhere.example/hook"}
    telegram.script += script
    with django_capture_on_commit_callbacks(execute=True):
        connections.delete(connection=bot.connection)
    assert telegram.webhook
    assert not Connection.objects.exists()


def test_the_test_button_reports_what_telegram_cannot_deliver(bot, telegram):
    assert checks.check(connection=bot.connection).ok
    telegram.webhook = {"url": f"https://elsewhere.example/{telegram.token}"}
    telegram.trouble = {"pending_update_count": 2, "last_error_message": "Connection refused"}
    outcome = checks.check(connection=bot.connection)
    assert not outcome.ok
    assert outcome.detail.endswith("elsewhere.example/[hidden]: Connection refused")
