import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from sessions_app.accounts import accounts
from tests.factories import PASSWORD

PAGE = "/app/settings/account"
NEW = "a quite different phrase"


@pytest.fixture(autouse=True)
def signed_in(client, user):
    client.force_login(user)


def change(client, old):
    return client.post(PAGE, {"old_password": old, "new_password1": NEW, "new_password2": NEW})


def test_a_new_password_signs_out_only_the_other_devices(client, user):
    other = Client()
    other.force_login(user)
    change(client, PASSWORD)
    user.refresh_from_db()
    assert user.check_password(NEW)
    assert (client.get(PAGE).status_code, other.get(PAGE).status_code) == (200, 302)


def test_the_old_password_is_needed(client, user):
    assert "entered incorrectly" in change(client, "wrong").text
    user.refresh_from_db()
    assert user.check_password(PASSWORD)


def test_a_token_is_shown_once_and_works_until_revoked(client, user):
    response = client.post(
        f"{PAGE}/tokens", {"name": "backup script", "scopes": ["read"], "days": 7}
    )
    token = re.search(r"navi_[\w-]{43}", response.text)[0]
    assert "no-store" in response["Cache-Control"]
    assert accounts.find_token(token).user == user
    page = client.get(PAGE).text
    assert "backup script" in page
    assert "May read · expires on" in page
    assert token not in page
    client.post(f"{PAGE}/tokens/{user.api_tokens.get().pk}/revoke")
    assert accounts.find_token(token) is None


def test_another_users_token_cannot_be_revoked(client, admin):
    accounts.create_token(user=admin)
    assert client.post(f"{PAGE}/tokens/{admin.api_tokens.get().pk}/revoke").status_code == 404


def test_more_tokens_take_no_more_queries(client, user, django_assert_num_queries):
    with CaptureQueriesContext(connection) as few:
        client.get(PAGE)
    expected = len(few)
    for _ in range(5):
        accounts.create_token(user=user)
    with django_assert_num_queries(expected):
        client.get(PAGE)
