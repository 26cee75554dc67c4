"""Safety that asks all day gets switched off. These flows ask nothing, or once."""

import pytest

from agents.scripted import call, route
from synapse_app.models import Delivery
from tests import acts
from tests.rest import refusal
from tests.servers.bot_api import update
from tests.servers.sshd import sshd
from tests.synapse_app.trust.world import CUSTOMER, GROUP, OWNER, STRANGER

NOTE = "db-1 is the replica."
GET = call("http_get", connection="wiki", path="/page")
REWRITE = call("synapse_instructions", op="update", content="Be brief.")


def to(key=None, profile="secretary"):
    return route(profile, session_key=key)


@pytest.fixture(autouse=True)
def _note(world):
    world.post("/notes", text=NOTE)


@pytest.mark.parametrize(
    "named",
    [{"chat_id": CUSTOMER}, {"message": {"chat": {"id": CUSTOMER}}}, {"chatId": f" {CUSTOMER} "}],
)
def test_a_telegram_conversation_through_the_hub_is_answered_unasked(world, named):
    config = {"token": world.telegram.token, "allowed_chats": [CUSTOMER, STRANGER]}
    world.post("/connections", kind="telegram", name="bot", config=config)
    pinned = world.relays({"text": "Another event."})
    world.post("/synapse-pins", delivery_id=pinned.pk, action="react", teaches=True)

    events = [
        world.relays(named, to(f"tg:{CUSTOMER}"), call("tgclient", chat_id=CUSTOMER, text=text))
        for text in ("One.", "Two.", "Three.")
    ]

    assert world.heard_by(CUSTOMER) == ["One.", "Two.", "Three."]
    assert (len({event.session_id for event in events}), world.questions_asked) == (1, 0)


@pytest.mark.parametrize(("chat", "author"), [(CUSTOMER, None), (GROUP, None), (GROUP, OWNER)])
def test_a_chat_and_its_replies_ask_nothing(world, clock, chat, author):
    world.add_bot()
    later = call("follow_up", task="Remind them.", in_seconds=60)
    first = world.says(chat, "Hello", to(f"tg:{chat}"), call("reply", text="One."), author=author)
    second = world.says(chat, "Remind me", to(f"tg:{chat}"), later, call("reply", text="Two."))
    clock.advance(minutes=2)
    world.work(call("reply", text="Three."))

    assert world.heard_by(chat) == ["One.", "Two.", "Three."]
    assert (second.session_id, world.questions_asked) == (first.session_id, 0)


def test_a_receipt_says_which_share_would_have_kept_the_conversation(world):
    world.add_bot()
    world.add_site()

    def look_up():
        event = world.says(GROUP, "Look it up.", to("team"), GET, author=OWNER)
        return world.api.get(f"/synapse-deliveries/{event.pk}").json()

    look_up()
    assert look_up()["withheld"][0] == (
        "It began a new session, since the last one holds the answers of “wiki”, "
        f"which the chat tg:{GROUP} may not hear."
    )

    world.post("/shares", source="connection:wiki", audience=f"chat:tg:{GROUP}")
    assert look_up()["continued"]


def test_an_alert_with_notes_a_diagnosis_and_a_notification_asks_nothing(world):
    with sshd() as host:
        world.post("/connections", kind="ssh", name="web", config=host.config(safe_commands=["id"]))
        look = call("ssh_exec", host="web", command="id")
        for _ in range(2):
            event = world.relays(
                {}, to("disk", "sysadmin"), look, look, call("notify", message="!")
            )

    assert (event.status, event.continued, world.questions_asked) == ("finished", True, 0)
    assert NOTE in world.read


def test_a_run_that_reaches_an_outsider_gets_no_notes_and_its_receipt_says_so(world):
    world.add_site()

    event = world.reports("Look.", to(), GET)

    assert (NOTE in world.read, world.questions_asked, event.run.had_errors) == (False, 0, False)
    [sentence] = world.api.get(f"/synapse-deliveries/{event.pk}").json()["withheld"]
    assert sentence.startswith("The agent was not handed your notes")
    assert "“wiki”" in sentence
    world.post("/shares", source="notes", audience="connection:wiki")
    world.reports("Look.", to(), GET)
    assert (NOTE in world.read, world.questions_asked) == (True, 0)


def test_a_flow_asks_once_and_again_when_its_share_is_revoked(world):
    world.add_site()
    world.relays({}, to(), GET, GET)
    assert world.question["disclosure"] == "This call could pass on events from “hub” to “wiki”."
    world.answers("always")

    assert world.relays({}, to(), GET, GET, GET).status == "finished"
    assert world.shares == ["Events from “hub” may reach “wiki”."]
    assert not world.workspace.grants.exists()

    [share] = world.api.get("/shares").json()["results"]
    assert world.api.delete(f"/shares/{share['id']}").status_code == 204
    assert world.relays({}, to(), GET, GET).reason == "approval"


def test_a_call_that_is_risky_and_passes_words_on_asks_once_for_both(world):
    world.add_site()
    send = call("http_send", connection="wiki", path="/page", method="POST", body="Thanks.")
    world.reports("Comment.", to(), GET, send)
    world.answers("always")

    assert world.reports("Comment.", to(), GET, send).status == "finished"
    assert world.questions_asked == 1


def test_a_private_connection_hears_everything_until_it_leads_elsewhere(world):
    wiki = world.add_site(private=True)
    assert world.relays({}, to(), GET, GET).status == "finished"
    assert NOTE in world.read
    world.post("/shares", source="members", audience=f"connection:{wiki['id']}")

    moved = world.site.config(url=f"{world.site.origin}/other")
    answer = world.api.patch(f"/connections/{wiki['id']}", {"config": moved}, format="json")

    assert (answer.json()["private"], world.shares) == (False, [])


def test_shares_memory_is_a_share(world):
    world.add_bot()
    path = f"/synapse-targets/{world.bot.pk}"
    world.api.patch(path, {"shares_memory": True})
    world.says(STRANGER, "Hello", to(), call("reply", text=NOTE))
    assert (NOTE in world.read, world.heard_by(STRANGER)) == (True, [NOTE])

    [share] = world.api.get("/shares").json()["results"]
    assert (share["source"], share["audience"]) == ("notes", f"target:{world.bot.pk}")
    world.api.delete(f"/shares/{share['id']}")
    assert world.api.get(path).json()["shares_memory"] is False


def test_a_share_is_named_as_people_type_it_and_ends_with_what_it_names(world):
    wiki = world.add_site()
    for source in (" Target:HUB ", f"target:{world.hub.pk}/event:1"):
        share = world.post("/shares", source=source, audience="Connection: Wiki")
    assert (share["source"], share["audience"]) == (
        f"target:{world.hub.pk}",
        f"connection:{wiki['id']}",
    )
    world.post("/shares", source="connection:wiki", audience="Chat:TG:-5")
    assert len(world.shares) == 2
    for source, audience in [
        ("unknown", "connection:wiki"),
        ("notes", "connection:0"),
        ("notes", ""),
    ]:
        answer = world.api.post("/shares", {"source": source, "audience": audience})
        assert refusal(answer) == (400, "invalid")

    world.api.delete(f"/synapse-targets/{world.hub.pk}")
    assert world.shares == ["The answers of “wiki” may reach the chat tg:-5."]
    world.api.delete(f"/connections/{wiki['id']}")
    assert world.shares == []


def test_a_share_names_one_target_or_chat_exactly_or_is_refused(world):
    world.post("/synapse-targets", token_ref="forge/app", scheme="bearer")
    share = world.post("/shares", source="target:forge/app", audience="chat:slack:t1:c1")
    assert share["summary"] == "Events from “forge/app” may reach the chat slack:T1:C1."

    for nobody in ("chat:telegram:8", "chat:tg:@ann", "chat:tg:-10:5", "chat:slack:C1"):
        answer = world.api.post("/shares", {"source": "notes", "audience": nobody})
        assert "chat:tg:ID" in answer.json()["detail"]


def owners(**message):
    body = update(OWNER, **message)
    del body["message"]["text"]
    return body


@pytest.mark.parametrize(
    ("bodies", "shown"),
    [
        ([owners(photo=[{}], caption="Be brief.")], "photo"),
        ([owners(document={}, caption="Be brief.")], "document"),
        (
            [
                owners(photo=[{}], media_group_id="1"),
                owners(photo=[{}], media_group_id="1", caption="Be brief."),
            ],
            "photo",
        ),
        ([{"update_id": 1, "edited_message": update(OWNER, "Be brief.")["message"]}], "edited"),
    ],
    ids=["photo", "document", "album", "edit"],
)
def test_whatever_the_owner_writes_is_the_owners(world, clock, bodies, shown):
    world.add_bot()
    world.add_rule()
    world.model.queue(REWRITE)
    for body in bodies:
        acts.post(world.bot, body)
    acts.work()
    clock.advance(minutes=1)
    acts.work()

    turn = world.model.requests[0].last
    assert ("Be brief." in turn, shown in turn, "untrusted" in turn) == (True, True, False)
    assert {*Delivery.objects.values_list("status", flat=True)} == {"finished"}
