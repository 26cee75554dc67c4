import pytest

from agents.scripted import Answer
from synapse_app.models import Doc
from synapse_app.preferences import user_settings
from synapse_app.preferences.starters import STARTERS
from tests import acts
from tests.factories import TargetFactory, UserFactory


@pytest.fixture
def newcomer(db, client):
    account = UserFactory(admin=True)
    client.force_login(account)
    return account


def done(client):
    return {step for step, is_done in client.get("/app/start").context["done"].items() if is_done}


@pytest.mark.parametrize(
    "page",
    [
        "",
        "start",
        "start/model",
        "settings",
        "settings/account",
        "settings/instructions",
        "settings/instructions/history",
        "settings/targets",
        "settings/targets/new",
    ],
)
def test_the_pages_need_a_login(db, client, page):
    assert client.get(f"/app/{page}").url.startswith("/app/login")


def test_home_is_the_checklist_until_an_event_comes_with_reactions_on(client, newcomer, target):
    acts.send(target)
    own = TargetFactory(workspace=newcomer.workspace)
    acts.send(own, event_type="ping")
    assert client.get("/app/").url == "/app/start"
    acts.work()
    client.post("/app/start/reactions")
    assert (client.get("/app/").url, "event" in done(client)) == ("/app/start", False)
    assert "while reactions were off" in client.get("/app/start").text
    acts.send(own)
    assert (client.get("/app/").url, "event" in done(client)) == ("/app/activity", True)


def test_with_no_model_an_admin_gets_the_lines_and_a_user_is_sent_to_the_admin(
    client, newcomer, user
):
    page = client.get("/app/start").text
    assert "NAVI_MODEL_API_KEY=" in page
    assert "NAVI_MODEL=ollama_chat/" in page
    client.force_login(user)
    assert "Ask your admin" in client.get("/app/start").text


def test_the_model_test_is_polled_until_a_worker_has_made_it(client, newcomer, model):
    model.script = acts.pass_the_model_test
    assert "Asking the model" in client.post("/app/start/model", follow=True).text
    assert client.get("/app/start/model").status_code == 204
    acts.work()
    assert "passed its result to another." in client.get("/app/start/model", follow=True).text
    assert done(client) == {"model"}


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [(Answer("Bad key", status=401), "Check the model"), ("Hi", "Choose a model that calls tools")],
)
def test_a_failed_model_test_says_what_to_do(client, newcomer, model, answer, remedy):
    model.queue(answer)
    client.post("/app/start/model")
    acts.work()
    assert remedy in client.get("/app/start").text
    assert done(client) == set()


def test_starters_add_to_both_documents_once_and_keep_what_was_there(client, newcomer):
    acts.configure(newcomer, dispatcher_instructions="My own rule.")
    for _ in range(2):
        client.post("/app/start", {"starters": ["code", "alerts"]})
    current = user_settings.of(newcomer.workspace)
    assert current.dispatcher_instructions.startswith("My own rule.\n\n")
    for doc in Doc:
        assert current.text_of(doc).count(STARTERS["alerts"].text_of(doc)) == 1
        assert "Test events" in current.text_of(doc)
    assert newcomer.workspace.instruction_versions.count() == 3


def test_choosing_no_starter_is_said_in_place(client, newcomer):
    assert "Choose at least one" in client.post("/app/start", {"csrfmiddlewaretoken": "x"}).text


def test_each_step_is_ticked_when_it_is_done(client, newcomer):
    target = TargetFactory(workspace=newcomer.workspace)
    assert done(client) == {"target"}
    client.post("/app/start", {"starters": ["everyday"]})
    client.post("/app/start/reactions")
    client.post(f"/app/settings/targets/{target.pk}/test")
    assert done(client) == {"target", "instructions", "reactions", "event"}


@pytest.mark.parametrize("is_on", [False, True])
def test_only_a_senders_event_shows_that_a_sender_gets_through(client, newcomer, is_on):
    claim = "Events are arriving" if is_on else "Your sender reaches navi"
    acts.configure(newcomer, reactions_enabled=is_on)
    target = TargetFactory(workspace=newcomer.workspace, scheme="synapse")

    client.post(f"/app/settings/targets/{target.pk}/test")
    assert claim not in client.get("/app/start").text

    acts.send(target)
    client.post(f"/app/settings/targets/{target.pk}/test")
    assert claim in client.get("/app/start").text
