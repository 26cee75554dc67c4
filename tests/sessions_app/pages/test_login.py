from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client

from tests.factories import PASSWORD, UserFactory


@pytest.fixture
def ida(db):
    return UserFactory(username="Ida", admin=True)


def attempt(client, name, password=PASSWORD, path="/app/login", **extra):
    return client.post(path, {"username": name, "password": password}, **extra)


def is_signed_in(client):
    return "_auth_user_id" in client.session


@pytest.mark.parametrize("typed", ["Ida", " ida ", "IDA\t", "Ｉｄａ"])
def test_case_and_spaces_in_the_name_do_not_fail_a_login(client, ida, typed):
    assert attempt(client, typed).url == "/app/"


def test_case_does_not_matter_in_other_scripts_either(db, client):
    UserFactory(username="Иван")
    assert attempt(client, "иван").status_code == 302


def test_a_wrong_password_is_said_in_place_and_the_name_is_kept(client, ida):
    page = attempt(client, "Ida", "wrong").text
    assert "The name or the password is wrong." in page
    assert 'value="Ida"' in page


@pytest.mark.parametrize("path", ["/app/login", "/admin/login/"])
def test_five_failures_in_any_spelling_lock_the_name_out(client, ida, path):
    for typed in ["Ida", "ida ", " IDA", "ıda", "Ｉｄａ"]:
        attempt(client, typed, "wrong", path)
    response = attempt(client, "iDa", path=path)
    assert (response.status_code, response["Retry-After"]) == (429, "900")
    assert "Wait 15 minutes" in response.text
    assert not is_signed_in(client)


def test_a_lockout_spares_other_addresses_and_ends(client, ida):
    for _ in range(5):
        attempt(client, "Ida", "wrong")
    assert attempt(client, "Ida", REMOTE_ADDR="192.0.2.7").status_code == 302
    client.logout()
    assert attempt(client, "Ida").status_code == 429
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert attempt(client, "Ida").status_code == 302


def test_a_stranger_at_the_same_address_cannot_lock_out_a_known_browser(client, ida):
    stranger = Client()
    for browser, name in ((client, "ida"), (stranger, UserFactory().username)):
        attempt(browser, name)
        browser.post("/app/logout")
    for typed in ["Ida", "ida (Known browser)"] * 5:
        attempt(stranger, typed, "wrong")
    assert attempt(client, "Ida").status_code == 302
    assert attempt(stranger, "Ida").status_code == 429


def test_a_known_browser_has_five_tries_too(client, ida):
    attempt(client, "Ida")
    client.post("/app/logout")
    for _ in range(5):
        attempt(client, "Ida", "wrong")
    assert attempt(client, "Ida").status_code == 429


def test_a_login_resets_the_count(client, ida):
    for _ in range(2):
        for _ in range(4):
            attempt(client, "ida", "wrong")
        assert attempt(client, "IDA").status_code == 302
        client.logout()


@pytest.mark.parametrize(
    ("wanted", "reached"), [("/app/settings", "/app/settings"), ("//example.org", "/app/")]
)
def test_a_login_goes_on_only_to_a_page_of_this_site(client, ida, wanted, reached):
    assert attempt(client, "Ida", path=f"/app/login?next={wanted}").url == reached


def test_signing_out_takes_a_post(client, ida):
    attempt(client, "Ida")
    assert client.get("/app/logout").status_code == 405
    assert client.post("/app/logout").url == "/app/login"
    assert not is_signed_in(client)


def test_with_no_account_the_login_points_to_the_printed_link(db, client):
    assert "There is no account yet" in client.get("/app/login").text
