"""The on-call pages, and what the agent is told."""

from agents.scripted import route
from sessions_app.notifications import inbox
from sessions_app.on_call import rota
from sessions_app.on_call.shifts import Roster
from tests import acts
from tests.crawler import Browser
from tests.factories import RuleFactory, TargetFactory
from tests.rest import client_of
from tests.servers.bot_api import update

APP = "/w/ops/app"


def form_on(page, action):
    return next(form for form in page.forms() if action in form.action)


def words_of(page):
    return " ".join(page.html.main.text.split())


def test_an_owner_types_a_rota_and_sees_who_cannot_be_reached(user, team, crew):
    browser = Browser(user)
    form = form_on(browser.open(f"{APP}/on-call/rota"), "rota")
    typed = {"rota": [f"Bob,\r\n {user} "], "wait_0": ["1.5"], "to_1": [""], "to_2": ["cem"]}
    assert "Say how long" in browser.send(form.press(**typed)).text
    assert browser.send(form.press(**typed, wait_2=["5"])).status_code == 302
    assert rota.describe(Roster(team))["escalation"] == [
        {"after_seconds": 90, "to": "next"},
        {"after_seconds": 300, "to": "cem"},
    ]
    shown = words_of(browser.open(f"{APP}/on-call"))
    assert "On call nowbob" in shown
    assert f"{user} No working channel" in shown


def test_an_old_form_does_not_undo_a_handover(user, team, crew, clock):
    rota.configure(workspace=team, rota=[*crew], handover="@daily")
    browser = Browser(user)
    form = form_on(browser.open(f"{APP}/on-call/rota"), "rota")
    clock.advance(days=1)
    assert browser.send(form.press(wait_0=["5"])).status_code == 302
    assert Roster(team).now == crew["bob"]


def test_a_responder_takes_a_shift_on_the_workspaces_clock(user, team, crew):
    client_of(user, team).put("/synapse-settings", {"time_zone": "Asia/Tokyo"})
    browser = Browser(crew["cem"])
    form = form_on(browser.open(f"{APP}/on-call/overrides/new"), "overrides")
    browser.send(form.press(ends_at=["2999-01-01T09:00"]))
    assert team.overrides.get().ends_at.hour == 0
    assert "On call nowcem" in words_of(browser.open(f"{APP}/on-call"))


def test_a_phones_link_leads_to_acknowledge_and_a_stale_tab_is_told_who_did(team, crew, on_call):
    page = inbox.create(workspace_id=team.pk, message="<b>Down</b>", level="intervention")
    ann, bob = Browser(crew["ann"]), Browser(crew["bob"])
    stale = form_on(bob.open(f"{APP}/notifications"), "acknowledge")
    url = ann.open(f"{APP}/notifications/{page.pk}").response["Location"]
    ann.send(form_on(ann.open(url), "acknowledge").press())
    assert "ann has acknowledged this already" in str(
        [*bob.send(stale.press()).wsgi_request._messages]
    )
    shown = words_of(bob.open(url))
    assert all(words in shown for words in ("<b>Down</b>", "ann was paged", "Acknowledged by ann"))


def test_a_waiting_page_names_its_event(team, crew, on_call):
    inbox.create(workspace_id=team.pk, message="Look.", title="DiskFull", level="intervention")
    assert "Look. DiskFull" in words_of(Browser(crew["ann"]).open(f"{APP}/on-call"))


def test_the_agent_is_told_who_is_on_call_and_who_wrote_each_turn(team, crew, model):
    rota.configure(workspace=team, rota=[*crew])
    model.script = lambda prompt: "Hello."
    session = client_of(crew["bob"], team).post("/sessions").data["id"]
    for name in ("bob", "cem"):
        client_of(crew[name], team).post(f"/sessions/{session}/messages", {"content": "Hi"})
        acts.work()
    turns = [m["content"] for m in model.requests[-1].messages if m["role"] == "user"]
    assert ["Written by: bob." in turns[0], "Written by: cem." in turns[1]] == [True, True]
    assert "On call now: ann. On call from Monday" in turns[1]


def test_a_message_from_a_members_phone_bears_their_name(user, team, telegram, model, settings):
    settings.NAVI_PUBLIC_URL = ""
    client_of(user, team).post("/telegram-bots", {"token": telegram.token, "owner_id": 7})
    model.script = lambda prompt: route() if prompt.is_dispatch else "Hello."
    telegram.updates.append(update(7, "Who is on call?"))
    acts.poll()
    assert f"Written by: {user}." in str(model.requests[-1].messages)
    assert team.sessions.get().messages.get(kind="event").author == user


def test_a_page_whose_trouble_has_ended_says_so(team, crew, on_call):
    inbox.tell_of_stuck_events(workspace_id=team.pk, topic="down", message="Down.", link="")
    inbox.settle(workspace_id=team.pk, topic="down")
    url = f"{APP}/notifications/{team.notifications.get().pk}/escalation"
    assert "This is over" in words_of(Browser(crew["ann"]).open(url))


def test_a_receipt_says_whose_phone_got_the_page(team, crew, on_call):
    RuleFactory(workspace=team, action="notify", level="intervention")
    event = acts.react(TargetFactory(workspace=team))
    copies = Browser(crew["bob"]).open(event.get_absolute_url()).html.select_one(".copies")
    assert "of ann" in copies.text
