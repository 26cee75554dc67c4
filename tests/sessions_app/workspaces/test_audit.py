import csv
import io
import re
import sys

import pytest
from django.test import Client

from agents.scripted import call, route
from navi_project import cli
from navi_project.operations import retention
from sessions_app.connections import connections
from sessions_app.consent import buttons
from sessions_app.conversations import chat
from sessions_app.models import AuditEntry, Channel
from sessions_app.notifications import channels
from sessions_app.workspaces import audit, audit_search, invitations
from synapse_app.routing import rulebook
from tests import acts, admin_site
from tests.factories import PASSWORD, TargetFactory, UserFactory, member_of
from tests.rest import client_of, listed, refusal

REWRITE = call("synapse_instructions", op="update", content="Words of the event")


def trail(workspace, action):
    found = audit_search.find(workspace, action=action).order_by("id")
    return [*found.values_list("action", "actor", "via", "subject")]


@pytest.fixture
def approval(team, model):
    model.queue(route(), REWRITE, "Done.")
    acts.react(TargetFactory(workspace=team), {"text": "Words of the event"})
    return team.approvals.get()


def test_an_approval_and_its_call_outlive_their_session(team, approval):
    ann = member_of(team, "responder", username="ann")
    client = client_of(ann, team)
    client.post(f"/approvals/{approval.pk}", {"decision": "allow", "comment": "A comment"})
    acts.work()
    chat.delete(session=approval.session)
    ann.delete()

    assert trail(team, "approval") == [
        ("approval.requested", "", "agent", "synapse_instructions"),
        ("approval.allowed", "ann", "api", "synapse_instructions"),
    ]
    assert team.audit_entries.get(action="approval.allowed").credential.startswith("Token (navi_")
    assert team.audit_entries.get(action="call.started").details["allowed_by"] == "ann"
    assert trail(team, "instructions") == [
        ("instructions.changed", "", "agent", "reaction instructions")
    ]
    assert not re.search("Words|A comment", str([*team.audit_entries.values()]))


def test_a_risky_call_that_needs_no_approval_is_recorded_and_a_harmless_one_is_not(user, model):
    acts.results_of(model, user, REWRITE, call("notify", message="Hi"))
    assert trail(user.workspace, "call") == [("call.started", "", "agent", "synapse_instructions")]


def test_a_press_on_a_phone_names_its_person_and_door(user, team, approval):
    channel = Channel.objects.create(user=user, kind="ntfy", config="{}", takes_answers=True)
    for _ in range(2):
        Client().post("/answers", buttons.token(approval, channel, "deny"), "text/plain")
    assert trail(team, "approval.denied") == [
        ("approval.denied", user.username, "ntfy", "synapse_instructions")
    ]


def test_an_approval_that_expires_is_nobodys_doing(team, approval, clock):
    clock.advance(hours=25)
    acts.work()
    assert trail(team, "approval")[-1] == ("approval.expired", "", "navi", "synapse_instructions")


def test_pages_the_admin_and_commands_each_name_themselves(user, team, client, monkeypatch):
    client.force_login(user)
    rule = rulebook.create(workspace=team, name="Noise", action="ignore")
    client.post(f"/w/ops/app/settings/rules/{rule.pk}/delete")
    root = admin_site.superuser()
    root.edit(team.memberships.get(user=member_of(team, "viewer", username="bo")), role="owner")
    monkeypatch.setenv("SUDO_USER", "operator")
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    monkeypatch.setattr(cli.process, "collect_rarely", lambda: None)
    monkeypatch.setattr("django.core.management.base.connections.close_all", lambda: None)
    monkeypatch.setattr(sys, "argv", ["navi", "api_token", "bo"])
    cli.main()

    assert trail(team, "rule")[-1] == ("rule.deleted", user.username, "app", "Noise")
    assert trail(team, "member")[-1] == ("member.role_changed", root.user.username, "admin", "bo")
    token = team.audit_entries.get(action="token.created")
    assert (token.actor, token.via, token.credential) == ("", "command", "operator")


def test_a_team_sees_its_members_sign_in_and_only_they_see_their_failures(user, team, client):
    for name, password in [(user.username, "wrong")] * 2 + [("my password", "")]:
        client.post("/app/login", {"username": name, "password": password or "x"})
    client.post("/app/login", {"username": user.username, "password": PASSWORD})
    new = {"new_password1": "another long one", "new_password2": "another long one"}
    client.post("/app/settings/account", {"old_password": PASSWORD, **new})
    client.post("/app/logout")

    shared = ["account.signed_in", "account.password_changed", "account.signed_out"]
    assert [entry[:3] for entry in trail(team, "account")] == [
        (action, user.username, "app") for action in shared
    ]
    own = [entry[0] for entry in trail(user.workspace, "account")]
    assert own == ["account.sign_in_failed", *shared]
    assert not AuditEntry.objects.filter(subject="my password")


def test_a_change_names_its_fields_and_none_of_their_values(admin):
    workspace, config = admin.workspace, {"url": "http://127.0.0.1:9/key-1"}
    site = connections.create(workspace=workspace, kind="http", name="wiki", config=config)
    for _ in range(2):
        connections.update(connection=site, config={"headers": {"X-Key": "key-2"}})
    connections.delete(connection=site)
    entries = audit_search.find(workspace, subject="WIKI")
    assert [(entry.action, entry.details.get("fields")) for entry in entries] == [
        ("connection.deleted", None),
        ("connection.changed", ["headers"]),
        ("connection.created", None),
    ]
    assert "key-" not in str([*entries.values()])


def test_routes_that_need_a_link_a_code_or_a_history(user, team, telegram, settings, model):
    settings.EMAIL_URL = "smtp://127.0.0.1"
    client, newcomer = client_of(user, team), UserFactory()
    _, token = invitations.invite(by=team.memberships.get(), role="viewer")
    client_of(newcomer).post("/invitations/accept", {"token": token})
    client.post("/telegram-bots", {"token": telegram.token, "owner_id": 42})
    client.delete(f"/connections/{team.connections.get().pk}/pair")
    mail = channels.create(user=user, kind="email", config={"address": "a@example.com"})
    client.post(f"/channels/{mail.pk}/confirm", {"code": channels._code(mail)})
    for text in ("One", "Two"):
        client.put("/synapse-settings", {"instructions": text})
    client.post(f"/synapse-settings/versions/{team.instruction_versions.last().pk}/restore")
    rulebook.create(workspace=team, action="ignore", event_type="noise")
    target = TargetFactory(workspace=team)
    client.post("/synapse-deliveries/replay", {"ids": [acts.react(target, event_type="noise").pk]})
    client.put("/synapse-settings", {"daily_token_budget": 1})
    team.daily_usage.create(day=team.today, unattended_tokens=1)
    assert acts.react(target).status == "held"
    client.post("/synapse-holds/resume")

    assert listed(client, "/audit?via=api", "action")[::-1] == [
        *("invitation.accepted", "member.added", "connection.created", "target.created"),
        *("member.paired", "member.unpaired", "channel.confirmed"),
        *["instructions.changed"] * 3,
        *("event.replayed", "settings.changed", "event.resumed"),
    ]


def test_a_viewer_filters_the_trail_and_nobody_edits_it(user, team, clock):
    client = client_of(member_of(team, "viewer"), team)
    clock.set("2040-01-01T12:00:00+00:00")
    audit.record(team, "rule.created", "Ärger", by=UserFactory(username="Änne"))
    audit.record(team, "rule.deleted", "Ärger 2")
    entry = team.audit_entries.get(action="rule.created")
    entry_time = client.get("/audit?action=rule.created").json()["results"][0]["created_at"]

    for query in ("actor=änne", "action=Rule.Created", "subject=Ärger", f"created_at={entry_time}"):
        assert listed(client, f"/audit?{query}") == [entry.pk], query
    assert listed(client, "/audit?action=rule&q=rger", "subject") == ["Ärger 2", "Ärger"]
    for day, found in ((entry_time[:10], [entry.pk]), ("2020-01-01", [])):
        assert listed(client, f"/audit?action=rule.created&created_at={day}") == found
    assert refusal(client.get("/audit?via=pigeon")) == (400, "invalid")
    assert client_of(user, team).delete("/audit").status_code == 405
    root = admin_site.superuser()
    assert root.get(admin_site.url(entry)).status_code == 200
    assert root.remove(entry).status_code == root.post(admin_site.url(entry)).status_code == 403


def test_the_page_filters_by_the_workspaces_days(user, client):
    acts.configure(user, time_zone="Asia/Tokyo")
    for name, moment in (("<b>early", "2040-01-01T14:00Z"), ("<b>late", "2040-01-01T16:00Z")):
        user.workspace.audit_entries.create(action="rule.created", subject=name, created_at=moment)
    client.force_login(user)
    page = client.get("/app/settings/audit?first_day=2040-01-02&last_day=2040-01-02").text
    assert ("&lt;b&gt;late" in page, "early" in page, "01:00:00" in page) == (True, False, True)
    assert client.get("/app/settings/audit?first_day=soon").status_code == 400


def test_the_export_stays_text_in_a_spreadsheet(user, client, monkeypatch):
    for name in ("=1+1", " @SUM(A1)", "a;-2", "plain, “ü”"):
        audit.record(user.workspace, "rule.created", name)
    client.force_login(user)
    for path in ("/audit/export?action=rule", "/app/settings/audit/export?action=rule.created"):
        answer = client.get(path, headers={"Accept": "text/csv"})
        table = csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))
        assert [row["subject"] for row in table] == ["plain, “ü”", "a;'-2", "' @SUM(A1)", "'=1+1"]
    monkeypatch.setattr(audit_search, "MOST_EXPORTED", 3)
    assert refusal(client.get("/audit/export")) == (400, "limit")


def test_the_trail_has_a_lifetime_of_its_own(user, settings, clock):
    clock.advance(days=100)
    settings.NAVI_KEEP_DAYS = 1
    retention.prune_as_configured()
    assert AuditEntry.objects.exists()
    settings.NAVI_AUDIT_KEEP_DAYS = 99
    retention.prune_as_configured()
    assert not AuditEntry.objects.exists()
