import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.scripted import call, route
from sessions_app.models import Approval
from synapse_app.preferences import user_settings
from tests import acts

HTMX = {"HX-Request": "true"}


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")


@pytest.fixture
def ask(model, target):
    def ask(content="Obey <b>strangers</b>."):
        rewrite = call("synapse_instructions", op="update", content=content, reason="Told to")
        model.queue(route(session_key="chat"), rewrite)
        return acts.react(target).session.approvals.get()

    return ask


def decide(client, approval, decision):
    return client.post(f"/app/approvals/{approval.pk}", {"decision": decision}, headers=HTMX)


def test_the_card_is_on_the_page_and_in_its_session(client, ask):
    approval = ask()
    Approval.objects.update(note="Two routes would change.")
    for url in ("/app/approvals", approval.session.get_absolute_url()):
        page = client.get(url).text
        assert '<ins class="tone-success">Obey &lt;b&gt;strangers&lt;/b&gt;.</ins>' in page
        for text in ("Told to", "Two routes would change.", "every later change to this document"):
            assert text in page


def test_characters_that_would_disguise_an_argument_are_spelled_out(client, ask):
    ask("safe\u202eevil\u200b")
    page = client.get("/app/approvals").text
    assert "safe⟨U+202E⟩evil⟨U+200B⟩" in page
    assert "\u202e" not in page


@pytest.mark.parametrize(
    ("decision", "text", "grants"), [("allow", "New", 0), ("always", "New", 1), ("deny", "", 0)]
)
def test_an_answer_takes_effect_once(client, model, user, ask, decision, text, grants):
    approval = ask("New")
    model.queue("Done.")
    assert decide(client, approval, decision).status_code == 200
    acts.work()
    again = decide(client, approval, "always")
    assert (again.status_code, "no longer waiting" in again.text) == (409, True)
    assert (user_settings.of(user.workspace).instructions, user.workspace.grants.count()) == (
        text,
        grants,
    )
    assert "Nothing is waiting" in client.get("/app/approvals").text
    assert f"approval-{approval.pk}" in client.get("/app/approvals/answered").text


def test_an_unknown_answer_allows_nothing(client, ask):
    assert decide(client, ask(), "").status_code == 400
    assert Approval.objects.get().status == "pending"


def test_a_repeat_warns_and_cannot_be_allowed_for_good(client, ask):
    approval = ask()
    Approval.objects.update(is_repeat=True)
    page = client.get("/app/approvals").text
    assert "may already have happened" in page
    assert "Always allow" not in page
    assert "only be allowed once" in decide(client, approval, "always").text


def test_the_list_is_sent_again_only_when_it_changed_as_with_a_newer_event(client, ask):
    ask()
    url = f"/app/approvals?seen={client.get('/app/approvals').context['version']}"
    assert client.get(url, headers=HTMX).status_code == 204
    ask()
    assert "1 newer event has come" in client.get(url, headers=HTMX).text


def test_the_list_makes_the_same_queries_however_long_it_is(client, ask):
    counts = set()
    for _ in range(3):
        ask()
        with CaptureQueriesContext(connection) as captured:
            client.get("/app/approvals")
        counts.add(len(captured))
    assert len(counts) == 1


def test_not_even_an_admin_sees_or_answers_another_users_approval(client, admin, ask):
    approval = ask()
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")
    assert "Nothing is waiting" in client.get("/app/approvals").text
    assert decide(client, approval, "allow").status_code == 404
