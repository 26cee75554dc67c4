import pytest
from pytest_django.asserts import assertContains, assertNotContains

from agents.scripted import call, route
from tests.synapse_app.trust.world import CUSTOMER, OWNER, STRANGER

URL = "/app/settings/permissions"
GET = call("http_get", connection="wiki", path="/page")


@pytest.fixture(autouse=True)
def _signed_in(client, admin):
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")


def test_the_card_and_the_phone_say_whose_words_would_go_to_whom(world, client):
    world.add_bot()
    world.add_site()
    world.reports("Look.", route(), GET, GET)

    said = "This call could pass on events from “forge” to “wiki”."
    card = client.get("/app/approvals")
    assertContains(card, said)
    assertContains(card, "“Always” lets events from “forge” reach “wiki” from now on.")
    assert said in world.heard_by(OWNER)[0]


def test_always_is_not_offered_where_no_share_could_help(world, client):
    world.add_bot()
    world.add_rule(session_key="one")
    world.says(CUSTOMER)
    world.mails("Tell the other one.", call("tgclient", chat_id=STRANGER, text="."))

    card = client.get("/app/approvals")

    assertContains(card, "Allow once")
    assertNotContains(card, "Always")


def test_a_share_is_added_listed_and_revoked_under_permissions(world, client):
    chosen = {"source": "notes", "audience": f"connection:{world.add_site()['id']}"}
    for _ in range(2):
        page = client.post(f"{URL}/shares", chosen, follow=True)
    assertContains(page, "Your notes may reach “wiki”.")

    revoke = f"{URL}/shares/{world.workspace.shares.get().pk}/revoke"
    assertContains(client.post(revoke, follow=True), "Nothing is shared yet")
    assertContains(client.post(revoke, follow=True), "already been revoked")
    stale = client.post(f"{URL}/shares", chosen | {"audience": "connection:0"}, follow=True)
    assertContains(stale, "There is no audience")


def test_permissions_offers_each_chat_that_a_receipt_can_name(world, client):
    config = {"token": world.telegram.token, "allowed_chats": [8], "owner_id": 7}
    world.post("/connections", kind="telegram", name="bot", config=config)
    world.post("/notes", text="We open at nine.")
    assert "the chat tg:8" in world.relays({"chat_id": 8}).all_withheld[0]

    assert client.get(URL).context["offered"].audiences == [f"target:{world.hub.pk}", "chat:tg:8"]
    client.post(f"{URL}/shares", {"source": "notes", "audience": "chat:tg:8"})

    assert world.relays({"chat_id": 8}).all_withheld == []
    assert "We open at nine." in world.read


def test_the_form_that_adds_a_site_offers_the_shares_that_its_use_needs(world, client):
    url = "/app/settings/connections/new/http"
    assertContains(client.get(url), "Events from “forge”")
    world.site.serve("/page", "A page.")
    typed = {"name": "wiki", "url": world.site.origin, "time_limit": 5, "profiles": "assistant"}

    client.post(url, typed | {"hears": ["members", f"target:{world.forge.pk}"]})

    assert world.reports("Look.", route(), GET, GET).status == "finished"
    assert (len(world.shares), world.workspace.connections.get().private) == (2, False)
