"""An event is known by its title wherever it shows, and links lead to what they name."""

from email.message import EmailMessage
from urllib.parse import urlsplit

import pytest
from bs4 import BeautifulSoup

from agents.scripted import call, route
from sessions_app import bulk
from sessions_app.connections import connections
from sessions_app.conversations import chat
from sessions_app.models import Approval, Channel, Session
from sessions_app.notifications import inbox
from sessions_app.pages import turns
from synapse_app import wire
from synapse_app.history import titles
from synapse_app.inbound import intake
from synapse_app.models import Delivery, Schedule, Target
from synapse_app.routing import rulebook
from synapse_app.targets import targets
from tests import acts, belongings, crawler
from tests.factories import RuleFactory

TITLE = "Buy <b>milk</b>"


@pytest.fixture
def html(client, user):
    client.force_login(user)
    return lambda url: BeautifulSoup(client.get(url, follow=True).text, "html.parser")


def test_the_title_shows_in_lists_beside_the_name_and_in_notifications(
    html, client, model, target, user
):
    acts.configure(user, completion_notify="always")
    model.queue(route(), call("notify", message="Noted."), "Done.")
    event = acts.react(target, {"title": TITLE})
    assert html("/app/activity").select_one(".row-link").text == TITLE
    assert html(event.get_absolute_url()).h1.text == TITLE
    session = html(event.session.get_absolute_url())
    for part in (".conversation > header", ".session-item"):
        assert "Synapse: todo.created" in session.select_one(part).text
        assert TITLE in session.select_one(part).text
    assert TITLE in session.select_one(".event-notice").text
    assert html("/app/sessions/list?service=on&q=milk").select(".session-item")
    assert [row.text.count(TITLE) for row in html("/app/notifications").select(".inbox > li")] == [
        1,
        1,
    ]
    for route_name in ("synapse-deliveries", f"sessions/{event.session_id}", "notifications"):
        assert f'"title":"{TITLE}"' in client.get(f"/{route_name}").text


def test_a_notification_is_not_named_after_the_event_that_began_its_session(html, model, target):
    RuleFactory(workspace=target.workspace, action="react", session_key="one")
    model.queue("Fine.", call("notify", message="Look."), "Done.")
    acts.react(target, {"host": "db-1"}, event_type="resolved")
    acts.react(target, {"host": "db-1"}, event_type="firing")
    row = html("/app/notifications").select_one(".inbox > li").text
    assert "firing on db-1" in row
    assert "resolved" not in row


def test_events_that_name_only_their_service_can_be_told_apart(html, target):
    RuleFactory(workspace=target.workspace, action="ignore")
    for service in ("shop", "api"):
        acts.react(target, {"service": service}, event_type="deploy.failed")
    rows = html("/app/activity").select(".row-link")
    assert [row.text for row in rows] == ["deploy.failed on api", "deploy.failed on shop"]


def test_stored_events_and_their_sessions_get_titles_from_a_chore(html, model, target):
    RuleFactory(workspace=target.workspace, action="react", session_key="one")
    model.script = lambda prompt: "Done."
    for text in ("First", "Second"):
        acts.react(target, {"text": text})
    Delivery.objects.update(title="")
    Session.objects.update(title="")
    assert [row.text for row in html("/app/activity").select(".row-link")] == ["todo.created"] * 2
    while Delivery.objects.filter(title="").exists():
        titles.catch_up()
    assert [row.text for row in html("/app/activity").select(".row-link")] == ["Second", "First"]
    assert Session.objects.get().title == "First"


def test_a_mail_reads_as_a_mail(html, user):
    mail = EmailMessage()
    mail["From"], mail["To"] = "Åsa <asa@example.org>", "me@example.org"
    mail["Subject"], mail["Message-ID"] = "Invoice 7", "<opaque@example.org>"
    mail.set_content("Dear you,\n<script>pay</script>")
    mail.add_attachment(b"%PDF", maintype="application", subtype="pdf", filename="7.pdf")
    mailbox = Target.objects.create(
        workspace=user.workspace, scheme="imap", token_ref="mail", is_polled=True
    )
    event = wire.Mail().read(bytes(mail), size=1, folder="INBOX")
    intake.store([intake.admit(target=mailbox, event=event, body=b"")])
    row = html("/app/activity").select_one(".cell-main").text
    assert row.split() == ["Åsa:", "Invoice", "7", "mail.received"]
    shown = html(Delivery.objects.get().get_absolute_url()).select_one("#mail")
    headers = ["Åsa <asa@example.org>", "me@example.org", "Invoice 7", "7.pdf"]
    assert [value.text for value in shown.select("dd")] == headers
    assert shown.select_one(".mail-text").text.startswith("Dear you,\n<script>pay</script>")


def test_an_agents_markdown_is_shown_as_text(html, model, target, user, settings, mailoutbox):
    settings.EMAIL_URL = "memorymail://"
    Channel.objects.create(
        user=user, kind="email", name="mail", config='{"address": "me@example.org"}'
    )
    acts.configure(user, completion_notify="always")
    model.queue(
        route(), call("notify", message="## Disk\n**db** is `full`"), f"**{'Long ' * 200}end**"
    )
    event = acts.react(target, {"title": "Disk alert"})
    assert (mailoutbox[0].subject, mailoutbox[0].body) == (
        "navi · Disk alert: Disk",
        "Disk\ndb is full",
    )
    assert html("/app/notifications").select(".row-link")[1].text == "Disk\ndb is full"
    assert "**" not in html("/app/notifications").text + mailoutbox[1].body
    assert "Disk\ndb is full" in html(event.get_absolute_url()).text


def test_an_approval_and_a_rules_message_are_quoted_exactly(html, model, target, user):
    exact = "rm **a** `b`"
    model.queue(route(), "Done.")
    run = acts.react(target).run
    inbox.create(workspace_id=run.workspace_id, message=f"Approval needed: {exact}", run=run)
    RuleFactory(workspace=user.workspace, action="notify", task="{payload.text}")
    acts.react(target, {"text": exact})
    rows = html("/app/notifications").select(".row-link")
    assert [row.text for row in rows] == [exact, f"Approval needed: {exact}"]


def test_the_inbox_says_that_an_approval_has_been_answered(html, client, model, target):
    model.queue(route(), call("synapse_instructions", op="update", content="New.", reason="Why."))
    acts.react(target)
    assert "Intervention" in html("/app/notifications").select_one(".inbox").text
    model.queue("Left as it is.")
    acts.decide(Approval.objects.get(), "deny")
    assert "Denied" in html("/app/notifications").select_one(".inbox").text


def test_a_receipt_opens_its_own_event_in_a_long_session(html, model, target, monkeypatch):
    monkeypatch.setattr(turns, "PAGE_SIZE", 2)
    RuleFactory(workspace=target.workspace, action="react", session_key="one")
    model.script = lambda prompt: "Done."
    for event in [acts.react(target, {"text": f"Event {n}"}) for n in range(3)]:
        link = html(event.get_absolute_url()).select_one("a[href^='/app/sessions/']")["href"]
        assert event.title in html(link).select_one(".is-cause").text


DELETIONS = {
    "deliveries": lambda things: bulk.delete(Delivery.objects.exclude(ended_at=None)),
    "sessions": lambda things: [chat.delete(session=each) for each in Session.objects.all()],
    "set-up": lambda things: [
        targets.delete(target=things["target"]),
        connections.delete(connection=things["connection"]),
        rulebook.delete(rule=things["rule"]),
        Schedule.objects.all().delete(),
    ],
}


@pytest.mark.parametrize(
    ("gone", "shared"), [("deliveries", True), ("sessions", False), ("set-up", True)]
)
def test_no_link_leads_to_a_page_that_is_gone(db, model, settings, gone, shared):
    with belongings.furnished(model, settings, shared=shared) as things:
        workspace = things["workspace"]
        links = [things[kind].get_absolute_url() for kind in ("delivery", "target", "schedule")]
        for link in [*links, f"/app/settings/connections/{things['connection'].pk}"]:
            inbox.create(workspace_id=workspace.pk, message="Look.", link=link)
        DELETIONS[gone](things)
        browser, seen = crawler.Browser(things["user"]), set()
        under = workspace.page_url("/app/")
        waiting = [(f"{under}{page}", "") for page in ("activity", "notifications")]
        waiting += [(session.get_absolute_url(), "") for session in workspace.sessions.all()]
        while waiting:
            url, linked_from = waiting.pop()
            if url.startswith(under) and (path := urlsplit(url).path) not in seen:
                seen.add(path)
                page = browser.open(url)
                assert page.response.status_code != 404, f"{linked_from} leads to {url}"
                waiting += [(link, url) for link, is_fragment in page.links() if not is_fragment]
        assert len(seen) > 30


def test_a_backtest_and_a_pin_name_their_event_by_its_title(html, client, target, user):
    rulebook.create(workspace=user.workspace, action="ignore")
    event = acts.react(target, {"title": TITLE})
    client.post(f"{event.get_absolute_url()}/pin", {"action": "skip"})
    assert html("/app/settings/backtests").select_one("a[id^=pin-]").text == TITLE
    draft = {"event_type": "*", "action": "notify", "level": "info", "is_active": "on"}
    tried = client.post("/app/settings/rules/new", draft | {"position": 0, "backtest": ""})
    acts.work()
    links = html(tried.url).select(f"a[href='{event.get_absolute_url()}']")
    assert {link.text for link in links} == {TITLE}


def test_each_batch_links_to_its_own_events(html, target, user):
    collecting = {"wait_seconds": 60, "session_key": "{payload.host}"}
    rulebook.create(workspace=user.workspace, action="notify", **collecting)
    for host in ("db-1", "db-2"):
        acts.react(target, {"host": host})
    lists = [html(link["href"]) for link in html("/app/upcoming").select(".rows a")]
    assert sorted([row.text for row in each.select(".row-link")] for each in lists) == [
        ["todo.created on db-1"],
        ["todo.created on db-2"],
    ]
