"""Single sign-on, against the provider of the package oidc-provider-mock."""

import html
import re

import pytest
from django.test import Client

from sessions_app.models import User
from sessions_app.workspaces import invitations
from tests.authenticator import ACCOUNT, Phone
from tests.factories import PASSWORD, UserFactory
from tests.servers.oidc import oidc_provider
from tests.sessions_app.pages.test_login import attempt, is_signed_in

START = "/app/login/sso"
ANN = {"email": "Ann@example.com", "email_verified": True, "preferred_username": "ann"}


@pytest.fixture(scope="module")
def provider():
    with oidc_provider(f"http://localhost{START}/callback") as running:
        yield running


@pytest.fixture(autouse=True)
def configured(provider, settings, user):
    for name, value in provider[1].items():
        setattr(settings, name, value)


@pytest.fixture
def client():
    return browser()


def browser():
    return Client(headers={"host": "localhost"})


@pytest.fixture
def sign_on(provider):
    def visit(client, subject="1", claims=ANN, *, start=START, url=None, **pressed):
        provider[0].put(f"/users/{subject}", json=claims)
        back = provider[0].post(url or client.get(start).url, data={"sub": subject} | pressed)
        return client.get(back.headers["Location"], follow=True)

    return visit


def person_of(client):
    return User.objects.filter(pk=client.session.get("_auth_user_id")).first()


def test_a_newcomer_gets_one_regular_account_and_no_membership(client, sign_on, team):
    assert START in client.get("/app/login").text
    assert "code_challenge=" in client.get(START).url

    sign_on(client, start=f"{START}?next=//example.org")
    sign_on(again := browser(), claims={"preferred_username": "renamed"})

    ann = person_of(client)
    assert (ann.username, ann.role, ann.is_staff) == ("ann", "user", False)
    assert (person_of(again), ann.has_usable_password()) == (ann, False)
    assert [each.workspace for each in ann.memberships.all()] == [ann.workspace]
    assert ann.workspace.audit_entries.filter(action="sign_on.linked", actor="ann").count() == 1


@pytest.mark.parametrize("verified", [True, False, "false", None])
def test_only_a_verified_address_claims_an_account(client, sign_on, verified):
    ann = UserFactory(username="ANN", email="ann@example.com", admin=True)

    sign_on(client, claims=ANN | {"email_verified": verified})

    reached = person_of(client)
    assert (reached.username, reached.email) == (
        ("ANN", "ann@example.com") if verified is True else ("ann2", "")
    )
    assert attempt(browser(), ann.username).url == "/app/"


def test_a_linked_account_stays_with_its_subject_at_its_issuer(client, sign_on, settings):
    sign_on(client)
    sign_on(same_address := browser(), "2")
    settings.NAVI_OIDC_ISSUER += "/.well-known/openid-configuration"
    sign_on(same_subject := browser(), claims={"preferred_username": "Иван Петров"})

    names = [person_of(each).username for each in (client, same_address, same_subject)]
    assert names == ["ann", "ann2", "Иван-Петров"]


def test_sign_on_is_no_way_round_the_second_factor(client, sign_on):
    sign_on(first := browser())
    phone = Phone(first)

    assert "Enter your code" in sign_on(client, start=f"{START}?next=/app/sessions").text
    assert not is_signed_in(client)
    assert client.post("/app/login/code", {"code": phone.code()}).url == "/app/sessions"
    entry = person_of(client).workspace.audit_entries.latest("id")
    assert entry.details == {"method": "sign_on", "second_factor": "totp"}


def test_an_invitation_is_the_only_way_in_where_the_operator_says_so(
    client, sign_on, user, team, settings
):
    settings.NAVI_OIDC_INVITED_ONLY = True
    link = invitations.url_of(invitations.invite(by=team.memberships.get(), role="viewer")[1])

    assert "Ask for an invitation" in sign_on(client, start=f"{START}?next={link}x").text
    landed = sign_on(client, start=f"{START}?next={link}")
    assert landed.request["PATH_INFO"].startswith("/w/ops/app/")
    assert team.memberships.get(user=person_of(client)).role == "viewer"
    assert not team.invitations.exists(), "one link makes one account"


def test_a_person_links_their_account_with_their_password_and_unlinks_it(
    client, sign_on, user, team
):
    attempt(client, user.username)
    page = client.post(f"/w/ops{ACCOUNT}/sign-on/link").text
    asked = sign_on(client, url=html.unescape(re.search(r'url=([^"]+)', page)[1]))
    assert not user.socialaccount_set.exists()

    client.post(asked.request["PATH_INFO"], {"password": PASSWORD})
    sign_on(other := browser())
    client.post(f"{ACCOUNT}/sign-on/unlink")

    assert (person_of(other), user.socialaccount_set.exists()) == (user, False)


def test_each_failure_leads_back_to_the_login_and_says_why(client, sign_on, settings, logs):
    UserFactory(email="ann@example.com", is_active=False)
    assert "deactivated" in sign_on(client).text
    assert "cancelled or denied" in sign_on(client, action="deny").text
    assert "has expired" in client.get(f"{START}/callback?code=a&state=b", follow=True).text
    settings.NAVI_OIDC_CLIENT_SECRET = "not-the-secret"
    assert "log has the cause" in sign_on(client, "2").text
    settings.NAVI_OIDC_ISSUER += "/nowhere"
    assert "log has the cause" in client.get(START, follow=True).text

    failures = [entry["error"] for entry in logs if entry["event"] == "sign_on.failed"]
    assert ["invalid_client" in failures[0], "404" in failures[1]] == [True, True]
    assert not is_signed_in(client)
    assert "not-the-secret" not in str(logs)


def test_nobody_signs_on_before_there_is_an_admin(client, sign_on):
    User.objects.all().delete()
    assert "Create the admin first" in sign_on(client).text


def test_with_nothing_configured_it_is_not_offered(client, settings):
    settings.NAVI_OIDC_ISSUER = ""
    assert START not in client.get("/app/login").text
    assert client.get(START).url == "/app/login"
