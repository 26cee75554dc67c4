import pytest
from pytest_django.asserts import assertContains, assertNotContains

from sessions_app.connections import connections
from synapse_app.models import Target
from synapse_app.preferences import user_settings
from tests import acts
from tests.servers.bot_api import update

URL = "/app/settings/connections/bot"


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")


def test_the_owner_connects_a_bot_writes_to_it_and_allows_that_chat(client, user, telegram):
    typed = {"token": telegram.token, "profiles": ["assistant"], "queue": "on"}
    page_url = client.post(URL, typed).url
    assert (user.workspace.targets.get().when_busy, user_settings.of(user.workspace).when_busy) == (
        "queue",
        "new_session",
    )
    assertNotContains(client.get(page_url), telegram.token)
    acts.post(Target.objects.get(), update(-42))
    acts.work()
    assertContains(client.get(f"{page_url}/hearing"), "Allow chat -42")
    for chat_id in ("-42", "-42", "nonsense"):
        client.post(f"{page_url}/allow", {"chat_id": chat_id})
    assert connections.config_of(user.workspace.connections.get()).allowed_chats == [-42]
    assertNotContains(client.get(f"{page_url}/hearing"), "Allow chat")


def test_telegrams_refusal_is_shown_without_the_token(client, telegram):
    answer = client.post(URL, {"token": "1:revoked-token", "allowed_chats": "7"})
    assertContains(answer, "does not accept", status_code=400)
    assertNotContains(answer, "revoked-token", status_code=400)


def test_with_no_public_address_the_bot_is_polled_and_paired_by_a_link(
    client, user, telegram, settings
):
    settings.NAVI_PUBLIC_URL = ""
    client.post(URL, {"token": telegram.token})
    target = user.workspace.targets.get()
    assert target.poller.due_at
    answer = client.post(f"/app/settings/connections/{target.connection_id}/pair")
    assertContains(answer, "https://t.me/")
