import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from django.db import connection as database
from django.test import Client
from rest_framework.test import APIClient

from agents.drivers import oauth
from agents.drivers.configs import Mailbox
from agents.scripted import call, route
from sessions_app.accounts import accounts
from sessions_app.connections import access_tokens, checks, connections, mcp_servers
from sessions_app.consent import approvals
from sessions_app.models import AuditEntry, Authorization, Membership, User
from sessions_app.workspaces import workspaces
from tests import acts
from tests.factories import member_of
from tests.offline import offline
from tests.rest import client_of, listed, refusal
from tests.servers.mcp_server import mcp_http
from tests.servers.oauth_mcp import oauth_mcp
from tests.sign_ins import consent, shown, sign_in
from tests.stack import PLAIN_HTTP


@pytest.fixture
def issuer():
    with oauth_mcp() as issuer:
        yield issuer


def add_server(workspace, issuer):
    config = {"url": f"{issuer.url}/mcp", "safe_tools": ["add"]}
    return connections.create(
        workspace=workspace, kind="mcp_http", name="cal", config=config, private=True
    )


@pytest.fixture
def calendar(admin, issuer):
    return add_server(admin.workspace, issuer)


@pytest.fixture
def order(admin, calendar, model, admin_target):
    """Signs in. Each event then has the agent make one call."""
    sign_in(admin, calendar)

    def script(prompt):
        if prompt.is_dispatch:
            return route()
        return "Done." if prompt.messages[-1]["role"] == "tool" else call("mcp__cal__add", a=1, b=2)

    model.script = script
    return lambda: acts.react(admin_target)


def results(delivery):
    return [message.content for message in delivery.session.messages.filter(role="tool")]


def sign_in_notices(admin):
    return [message for message in acts.told(admin) if "sign-in" in message]


def test_a_server_that_answers_401_is_signed_in_and_no_token_shows(
    admin, calendar, issuer, model, logs
):
    assert shown(admin, calendar)["authorization"] == ""
    assert "needs a sign-in" in checks.check(connection=calendar).detail
    assert shown(admin, calendar)["authorization"] == "needed"
    sign_in(admin, calendar)
    assert shown(admin, calendar)["authorization"] == "signed_in"
    assert acts.results_of(model, admin, call("mcp__cal__add", a=1, b=2)) == ["3"]

    entry = AuditEntry.objects.get(action="connection.signed_in")
    assert (entry.actor, entry.subject) == (admin.username, "cal")
    with database.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {Authorization._meta.db_table}")
        seen = f"{cursor.fetchall()}{logs}{model.requests}{shown(admin, calendar)}"
    assert not [token for token in issuer.issued if token in seen]


def test_the_page_leads_to_the_service_and_back_into_the_workspace(admin, issuer, client):
    team = workspaces.create(by=admin, name="Ops", role="admin")
    page = team.page_url(add_server(team, issuer).page)
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")
    assert "Needs a sign-in" in client.post(f"{page}/test").text
    service = client.post(f"{page}/sign-in", headers={"HX-Request": "true"})["HX-Redirect"]
    back = client.get(httpx2.get(service, **PLAIN_HTTP).headers["Location"], follow=True)
    assert (back.redirect_chain, "cal is signed in." in back.text) == ([(page, 302)], True)
    assert "Signed cal out." in client.post(f"{page}/sign-out", follow=True).text


def test_a_service_that_registers_nobody_takes_a_given_client(admin):
    with oauth_mcp(registers=False) as issuer:
        calendar = add_server(admin.workspace, issuer)
        uri = shown(admin, calendar)["redirect_uri"]
        assert uri in client_of(admin).post(f"/connections/{calendar.pk}/authorize").data["detail"]
        connections.update(connection=calendar, config=issuer.add_client(uri))
        sign_in(admin, calendar)
        issuer.access.clear()
        assert checks.check(connection=calendar).ok
    assert "by-hand-secret" not in str(shown(admin, calendar))


def test_an_answer_counts_once_and_only_for_its_own_sign_in(admin, calendar, issuer):
    other = connections.create(
        workspace=admin.workspace, kind="mcp_http", name="b", config={"url": f"{issuer.url}/mcp"}
    )
    consent(admin, other)
    older, back = consent(admin, calendar), consent(admin, calendar)
    astray = back.replace(f"/oauth/{calendar.pk}/", f"/oauth/{other.pk}/")
    tries = [older, astray, f"{back}é", back.partition("?")[0], back, back]
    assert [Client().get(url).status_code for url in tries] == [400, 400, 400, 400, 200, 400]


def test_a_declined_sign_in_leaves_the_present_one(admin, calendar, order):
    declined = consent(admin, calendar).replace("code=", "error=access_denied&x=")
    assert "was declined" in Client().get(declined).text
    assert results(order()) == ["3"]


def test_only_somebody_who_may_approve_and_is_still_an_owner_signs_in(admin, issuer):
    team = workspaces.create(by=admin, name="Ops", role="admin")
    calendar, leaver = add_server(team, issuer), member_of(team, "owner")
    back = consent(leaver, calendar)
    Membership.objects.filter(user=leaver, workspace=team).update(role="viewer")
    assert "no longer an owner" in Client().get(back).text
    token = accounts.create_token(user=admin, scopes=["read", "write"])
    writer = APIClient(headers={"Authorization": f"Bearer {token}", "Navi-Workspace": team.slug})
    assert refusal(writer.post(f"/connections/{calendar.pk}/authorize")) == (403, "scope")


def test_a_token_is_renewed_before_it_expires_with_nobody_watching(order, issuer, clock):
    access_tokens.renew_due()
    assert issuer.spent == []
    clock.advance(minutes=50)
    access_tokens.renew_due()
    assert (len(issuer.spent), results(order())) == (1, ["3"])


def test_a_token_that_the_server_refuses_is_renewed_in_the_call(order, issuer):
    order()
    issuer.access.clear()
    assert (results(order()), len(issuer.spent)) == (["3"], 1)


def test_after_a_revocation_the_owner_is_told_once_and_work_waits_for_the_next_sign_in(
    admin, calendar, order, issuer
):
    order()
    for round_ in (1, 2):
        mcp_servers.tend()
        issuer.revoke_all()
        waiting = [order(), order()]
        acts.skip_waits()
        acts.work(*waiting)
        assert [(each.status, each.reason) for each in waiting] == [("waiting", "sign_in")] * 2
        assert shown(admin, calendar)["authorization"] == "expired"
        assert len(sign_in_notices(admin)) == len(issuer.spent) == round_
        sign_in(admin, calendar)
        acts.work(*waiting)
        assert [(each.status, results(each)) for each in waiting] == [("finished", ["3"])] * 2


def test_an_allowed_call_waits_for_the_sign_in_and_does_not_ask_again(admin, calendar, order):
    connections.update(connection=calendar, config={"safe_tools": []})
    delivery = order()
    assert client_of(admin).delete(f"/connections/{calendar.pk}/authorize").data == {
        "revoked": True
    }
    acts.decide(delivery.session.approvals.get(), decision="allow")
    acts.work(delivery)
    assert delivery.reason == "sign_in"
    sign_in(admin, calendar)
    acts.work(delivery)
    assert (results(delivery), delivery.session.approvals.count()) == (["3"], 1)
    assert AuditEntry.objects.filter(action="call.started").count() == 1


@pytest.mark.parametrize(
    ("before", "is_same_owner", "stays"),
    [
        ("expiry", True, True),
        ("expiry", False, False),
        ("sign-out", True, False),
        ("another client", True, False),
        ("", True, False),
    ],
)
def test_grants_outlast_only_the_renewal_of_ones_own_expired_sign_in(
    admin, issuer, clock, before, is_same_owner, stays
):
    team = workspaces.create(by=admin, name="Ops", role="admin")
    calendar, api = add_server(team, issuer), client_of(admin, team)
    approvals.grant(workspace=team, tool="mcp__cal__add", connection_id=calendar.pk)
    sign_in(admin, calendar)
    assert listed(api, "/grants")
    if before == "expiry":
        issuer.revoke_all()
        clock.advance(minutes=50)
        access_tokens.renew_due()
    elif before == "sign-out":
        api.delete(f"/connections/{calendar.pk}/authorize")
    elif before == "another client":
        connections.update(connection=calendar, config={"oauth_client_id": "other"})
        connections.update(connection=calendar, config={"oauth_client_id": ""})
    sign_in(admin if is_same_owner else member_of(team, "owner"), calendar)
    assert bool(listed(api, "/grants")) == stays


def test_deleting_the_connection_ends_the_wait(
    calendar, order, issuer, django_capture_on_commit_callbacks
):
    issuer.revoke_all()
    delivery = order()
    with django_capture_on_commit_callbacks(execute=True):
        connections.delete(connection=calendar)
    acts.work(delivery)
    assert "no such tool" in results(delivery)[0]


def test_work_outlasts_an_outage_of_the_service(admin, calendar, order, issuer, clock):
    issuer.outage = 503
    clock.advance(minutes=61)
    delivery = order()
    for _ in range(7):
        clock.advance(minutes=6)
        access_tokens.renew_due()
        acts.work(delivery)
    assert (delivery.reason, len(sign_in_notices(admin))) == ("tool_retry", 1)
    assert "HTTP 503" in shown(admin, calendar)["authorization_problem"]
    issuer.outage, issuer.lifetime = None, 36_000
    clock.advance(minutes=6)
    acts.work(delivery)
    assert (results(delivery), shown(admin, calendar)["authorization_problem"]) == (["3"], "")


@pytest.mark.django_db(transaction=True)
def test_workers_at_once_spend_a_refresh_token_once(admin, calendar, issuer):
    sign_in(admin, calendar)
    issuer.access.clear()
    issuer.renewal_seconds, together = 0.5, threading.Barrier(4)

    def work(_):
        together.wait()
        try:
            return checks.check(connection=calendar).ok
        finally:
            database.close()

    with ThreadPoolExecutor(4) as workers:
        assert list(workers.map(work, range(4))) == [True] * 4
    assert len(issuer.spent) == 1


class Killed(BaseException):
    """Stands for the death of the worker."""


@pytest.mark.parametrize("fault", ["killed", "unanswered"])
def test_a_refresh_token_that_may_be_spent_is_never_sent_again(
    admin, order, issuer, clock, monkeypatch, fault
):
    def die(issued):
        raise Killed

    clock.advance(minutes=50)
    with monkeypatch.context() as patch:
        if fault == "killed":
            patch.setattr(access_tokens, "fields_of", die)
            with pytest.raises(Killed):
                access_tokens.renew_due()
        else:
            issuer.renewal_seconds = 3
            patch.setattr(oauth, "STEP_SECONDS", 2)
            access_tokens.renew_due()
    clock.advance(minutes=2)
    access_tokens.renew_due()
    assert (order().reason, len(issuer.spent)) == ("sign_in", 1)
    assert "cut off" in sign_in_notices(admin)[0]


def test_no_token_follows_to_another_server(admin, calendar, issuer):
    sign_in(admin, calendar)
    pending = consent(admin, calendar)
    elsewhere = {"url": f"{issuer.url}/mcp?account=other"}
    tried = checks.check(connection=connections.edited(connection=calendar, config=elsewhere))
    assert (tried.ok, shown(admin, calendar)["authorization"]) == (False, "signed_in")
    connections.update(connection=calendar, config=elsewhere)
    assert Client().get(pending).status_code == 400
    assert not Authorization.objects.exists()


def test_a_wrong_header_is_an_error_and_no_reason_to_wait(admin):
    with mcp_http() as server:
        config = server.config(headers={"Authorization": "Bearer wrong"})
        keyed = connections.create(
            workspace=admin.workspace, kind="mcp_http", name="keyed", config=config
        )
        assert "refuses those" in checks.check(connection=keyed).detail
    assert shown(admin, keyed)["authorization"] == ""


def test_only_an_admins_sign_in_reaches_a_private_address(admin, calendar, issuer, clock):
    sign_in(admin, calendar)
    User.objects.update(role="user")
    clock.advance(minutes=50)
    access_tokens.renew_due()
    started = client_of(admin).post(f"/connections/{calendar.pk}/authorize")
    assert ("Only admins" in started.data["detail"], issuer.spent) == (True, [])


@pytest.mark.parametrize(
    ("name", "host", "asks"),
    [
        ("Google", "accounts.google.com", "access_type=offline"),
        ("microsoft", "login.microsoftonline.com", "SMTP.Send"),
        ("https://login.microsoftonline.com/a1/v2.0", "login.microsoftonline.com", "/a1/oauth2"),
    ],
)
def test_a_known_mail_provider_needs_no_discovery(name, host, asks):
    place = {"host": "imap.example.com", "smtp_host": "smtp.example.com", "username": "ann"}
    box = Mailbox(**place, oauth_issuer=name, oauth_client_id="id")
    with offline():
        url = httpx2.URL(oauth.Client(box, allow_private=False).start("http://localhost/back").url)
    assert (url.host, url.params["code_challenge_method"]) == (host, "S256")
    assert (asks in str(url), "resource" in url.params) == (True, False)
