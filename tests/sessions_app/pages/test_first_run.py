from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection
from django.test import Client

from sessions_app.accounts import first_run
from sessions_app.models import User
from tests.factories import PASSWORD, UserFactory


@pytest.fixture
def link(db):
    return f"/app/first-run?token={first_run.issue_token()}"


def submit(client, link, name="ida", password=PASSWORD):
    return client.post(link, {"username": name, "password1": password, "password2": password})


def test_the_link_creates_an_admin_and_signs_them_in(client, link):
    assert submit(client, link, " ida ").url == "/app/"
    admin = User.objects.get()
    assert (admin.username, admin.role, admin.is_superuser) == ("ida", "admin", True)
    assert admin.check_password(PASSWORD)
    assert client.get("/app/").url == "/app/start"


def test_every_process_prints_the_same_link(link):
    assert link.endswith(first_run.issue_token())


@pytest.mark.parametrize("query", ["", "?token=", "?token=guess", "?token=é%00"])
def test_nobody_without_the_token_can(client, link, query):
    assert submit(client, f"/app/first-run{query}").status_code == 403
    assert not User.objects.exists()


def test_no_token_works_before_one_was_issued(db, client):
    assert submit(client, "/app/first-run?token=").status_code == 403


def test_a_used_link_stays_dead_even_if_the_account_is_deleted(client, link):
    submit(client, link)
    User.objects.all().delete()
    assert submit(Client(), link).status_code == 403


def test_an_account_made_another_way_kills_the_link(client, link):
    UserFactory()
    assert submit(client, link).status_code == 403
    assert first_run.issue_token() is None


def test_a_weak_password_does_not_use_the_link_up(client, link):
    assert "too common" in submit(client, link, password="password").text
    assert submit(client, link).status_code == 302


def test_the_token_stays_out_of_referrers_caches_and_the_page(client, link):
    response = client.get(link)
    assert response["Referrer-Policy"] == "strict-origin"
    assert "no-store" in response["Cache-Control"]
    assert first_run.issue_token() not in response.text


def test_simultaneous_requests_make_one_admin(transactional_db, link):
    start = Barrier(4)

    def race(name):
        start.wait()
        try:
            return submit(Client(), link, name).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(race, ["ida", "bo", "cy", "di"])) == [302, 403, 403, 403]
    assert User.objects.count() == 1
