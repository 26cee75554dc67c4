"""What every route has in common: logins, bodies, errors and pages."""

import codecs
import json
from base64 import b64encode
from urllib.parse import quote

import pytest
from asgiref.sync import async_to_sync
from channels.testing import HttpCommunicator
from django.core.asgi import get_asgi_application
from django.db import OperationalError, connection
from django.utils import timezone
from rest_framework.test import APIClient

from sessions_app.accounts import accounts
from sessions_app.notifications import inbox
from tests.factories import SessionFactory
from tests.rest import client_of, listed, refusal


def post_bytes(user, body, content_type="application/json"):
    return client_of(user).post("/sessions", body, content_type=content_type)


@pytest.mark.parametrize("header", ["Bearer {}", "bearer {}", "  BEARER   {} "])
def test_a_token_signs_in_however_its_header_is_spelled(client, user, header):
    headers = {"Authorization": header.format(accounts.create_token(user=user))}
    assert client.get("/sessions", headers=headers).status_code == 200


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer navi_wrong", "Bearer é ÿ", "Basic eDp5"])
def test_anything_else_is_a_401(client, user, header):
    response = client.get("/sessions", headers={"Authorization": header})
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    assert response.json().keys() == {"detail", "code"}


def test_a_deactivated_account_loses_its_tokens(user):
    api = client_of(user)
    user.is_active = False
    user.save()
    assert api.get("/sessions").status_code == 401


def test_the_browsers_login_needs_a_csrf_token_to_write(user):
    browser = APIClient(enforce_csrf_checks=True)
    browser.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    assert browser.get("/sessions").status_code == 200
    assert browser.post("/sessions", {}).status_code == 403
    token = str(browser.get("/api/docs").context["csrf_token"])
    assert browser.post("/sessions", {}, headers={"X-CSRFToken": token}).status_code == 201


def test_a_body_may_begin_with_a_byte_order_mark(user):
    response = post_bytes(user, codecs.BOM_UTF8 + '{"name": "Привет"}\r\n'.encode())
    assert response.json()["name"] == "Привет"


def test_text_that_no_database_takes_is_stored_with_replacements(user):
    response = post_bytes(user, rb'{"name": "a\u0000b\ud800c", "session_metadata": [1e999, NaN]}')
    assert response.json()["name"] == "a\ufffdb\ufffdc"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not JSON"),
        (b'{"name": "\xff"}', "not JSON"),
        (b"[]", "not a JSON object"),
        (b"null", "not a JSON object"),
        (b'{"a":' * 101 + b"1" + b"}" * 101, "100 levels"),
        (b"[" * 100_000, "100 levels"),
    ],
    ids=["cut", "not UTF-8", "array", "null", "101 levels", "deeper than Python goes"],
)
def test_a_bad_body_is_a_400_that_names_the_cause(user, body, cause):
    response = post_bytes(user, body)
    assert response.status_code == 400
    assert cause in response.json()["detail"]


def test_a_body_may_be_100_levels_deep(user):
    assert post_bytes(user, b'{"session_metadata":' * 100 + b"1" + b"}" * 100).status_code == 201


def test_a_body_over_the_limit_is_a_413_that_names_it(user, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1000
    response = post_bytes(user, json.dumps({"name": "x" * 1000}))
    assert response.status_code == 413
    assert "1,000 bytes" in response.json()["detail"]


def test_a_form_is_refused_rather_than_ignored(user):
    response = post_bytes(user, "name=x", "application/x-www-form-urlencoded")
    assert refusal(response) == (415, "unsupported_media_type")


@pytest.mark.django_db(transaction=True)
def test_a_body_with_no_content_length_is_read(user):
    headers = [
        (b"host", b"localhost"),
        (b"authorization", f"Bearer {accounts.create_token(user=user)}".encode()),
        (b"content-type", b"application/json"),
        (b"transfer-encoding", b"chunked"),
    ]

    async def post():
        body = b'{"name": "Chunked"}'
        call = HttpCommunicator(get_asgi_application(), "POST", "/sessions", body, headers)
        response = await call.get_response(timeout=60)
        await call.wait(timeout=60)
        return response

    assert json.loads(async_to_sync(post)()["body"])["name"] == "Chunked"


def test_an_invalid_field_is_named_for_people_and_for_programs(user):
    assert client_of(user).post("/notifications/read", {"ids": [1, "x"]}).json() == {
        "detail": "ids.1: A valid integer is required.",
        "code": "invalid",
        "field_errors": {"ids.1": ["A valid integer is required."]},
    }


@pytest.mark.parametrize("url", ["/sessions/x", "/approvals/%00", f"/approvals/{10**30}"])
def test_an_id_that_cannot_exist_is_a_404(user, url):
    assert refusal(client_of(user).get(url)) == (404, "not_found")


def test_a_database_that_is_down_is_a_503(user):
    def down(*args):
        raise OperationalError("connection to db.internal refused")

    api = client_of(user)
    with connection.execute_wrapper(down):
        response = api.get("/sessions")
    assert refusal(response) == (503, "database_down")
    assert response["Retry-After"] == "5"
    assert b"db.internal" not in response.content


def test_new_rows_do_not_shift_the_next_page(user):
    api = client_of(user)
    for message in "abc":
        inbox.create(workspace_id=user.workspace.pk, message=message)
    first = api.get("/notifications?limit=2").json()
    inbox.create(workspace_id=user.workspace.pk, message="d")
    assert [row["message"] for row in first["results"]] == ["c", "b"]
    assert listed(api, first["next"], "message") == ["a"]
    assert api.get(first["next"]).json()["next"] is None


def test_pages_keep_their_filter_and_lose_no_row_that_ties(user):
    SessionFactory(workspace=user.workspace)
    tied = SessionFactory.create_batch(
        5, workspace=user.workspace, special=True, last_active=timezone.now()
    )
    api, url, seen = client_of(user), "/sessions?special=true&limit=2", []
    while url:
        seen += listed(api, url)
        url = api.get(url).json()["next"]
    assert sorted(seen) == sorted(str(session.pk) for session in tied)


@pytest.mark.parametrize("query", ["limit=501", "limit=0", "limit=x", "cursor=x", "cursor=é:é"])
def test_a_bad_page_is_a_400_that_names_the_parameter(user, query):
    response = client_of(user).get(f"/notifications?{query}")
    assert [*response.json()["field_errors"]] == [query.partition("=")[0]]


@pytest.mark.parametrize("query", ["limit=500", "LIMIT=%202%20", "limit=&cursor="])
def test_a_limit_may_be_500_untidy_or_blank(user, query):
    assert listed(client_of(user), f"/notifications?{query}") == []


@pytest.mark.parametrize(
    "path", ["/notifications?", "/sessions?", "/profiles?", "/synapse-deliveries?q=word&"]
)
@pytest.mark.parametrize("position", ["p=soon", "p=%00", "o=-1"])
def test_a_made_up_cursor_is_a_400(user, path, position):
    response = client_of(user).get(f"{path}cursor={quote(b64encode(position.encode()))}")
    assert [*response.json()["field_errors"]] == ["cursor"]


def test_a_list_that_is_not_in_the_database_has_pages_too(admin):
    api, url, seen = client_of(admin), "/profiles?limit=1", []
    while url:
        page = api.get(url).json()
        assert (page.keys(), len(page["results"])) == ({"results", "next"}, 1)
        url, seen = page["next"], seen + page["results"]
    assert seen == api.get("/profiles").json()["results"]
