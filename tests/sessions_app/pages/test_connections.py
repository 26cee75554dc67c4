import pytest
from django.db import connection as database
from django.test.utils import CaptureQueriesContext
from pytest_django.asserts import assertContains, assertNotContains

from sessions_app.connections import connections
from sessions_app.models import Connection, User
from tests.servers.mcp_server import TOKEN, mcp_http

LIST = "/app/settings/connections"
TYPED = {
    "name": "Cal",
    "url": "http://127.0.0.1:9/mcp",
    "headers": f"Authorization: Bearer {TOKEN}\r\n",
    "time_limit": "60",
    "profiles": ["assistant"],
}


@pytest.fixture(autouse=True)
def signed_in(client, admin):
    client.force_login(admin, backend="django.contrib.auth.backends.ModelBackend")


@pytest.fixture
def page_url(client):
    return client.post(f"{LIST}/new/mcp_http", TYPED).url


def stored():
    return connections.config_of(Connection.objects.get())


@pytest.mark.parametrize("kind", Connection.Kind.values)
def test_each_kind_has_a_form_that_refuses_to_be_sent_empty(client, kind):
    assert client.get(f"{LIST}/new/{kind}").status_code == 200
    assert client.post(f"{LIST}/new/{kind}", {"name": "x"}).status_code == 400


def test_an_error_keeps_what_was_typed_but_sends_no_credential_back(client):
    answer = client.post(f"{LIST}/new/mcp_http", TYPED | {"url": "cal.example"})
    assertContains(answer, "not a valid http", status_code=400)
    assertContains(answer, 'value="cal.example"', status_code=400)
    assertNotContains(answer, TOKEN, status_code=400)


def test_a_blank_credential_stays_until_it_is_removed(client, page_url):
    assertNotContains(client.get(page_url), TOKEN)
    client.post(page_url, TYPED | {"headers": "", "time_limit": "5"})
    assert (stored().time_limit, stored().stored_credentials) == (5, ["headers"])
    moved = TYPED | {"headers": "", "url": "http://127.0.0.1:9/other"}
    assertContains(client.post(page_url, moved), "Give them again", status_code=400)
    client.post(page_url, moved | {"forget": "on"})
    assert (stored().url, stored().stored_credentials) == (moved["url"], [])


def test_the_owner_marks_listed_tools_as_safe(client):
    with mcp_http() as server:
        typed = TYPED | {"url": server.config()["url"]}
        page_url = client.post(f"{LIST}/new/mcp_http", typed).url
        assertContains(client.post(f"{page_url}/test"), 'value="notes.append"')
    client.post(f"{page_url}/safe-tools", {"safe_tools": ["add", "notes.append"]})
    client.post(page_url, typed | {"headers": ""})
    assert stored().safe_tools == ["add", "notes.append"]
    assertContains(client.get(page_url), 'value="add" checked')


def test_a_former_admin_can_only_delete_a_program(client, admin):
    made = connections.create(
        workspace=admin.workspace, kind="mcp_stdio", name="x", config={"command": "true"}
    )
    User.objects.filter(pk=admin.pk).update(role="user")
    url = f"{LIST}/{made.pk}"
    assertContains(client.get(url), "Only admins")
    assertNotContains(client.get(LIST), "new/ssh")
    assert client.post(url, {"name": "y", "command": "true", "time_limit": 1}).status_code == 400
    for path in (f"{url}/test", f"{LIST}/new/ssh", f"{LIST}/host-key"):
        assert client.post(path).status_code == 403
    client.post(f"{url}/delete")
    assert not Connection.objects.exists()


def test_another_users_connection_is_not_there(client, page_url, user):
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    for action in ("", "/test", "/safe-tools", "/delete", "/hearing", "/allow"):
        assert client.post(page_url + action).status_code == 404
    assertContains(client.get(LIST), "No connections yet")


@pytest.mark.parametrize("url", [LIST, "/app/settings/permissions"])
def test_more_connections_take_no_more_queries(client, admin, url):
    counts = []
    for name in "abc":
        connections.create(
            workspace=admin.workspace, kind="mcp_stdio", name=name, config={"command": "true"}
        )
        with CaptureQueriesContext(database) as queries:
            assertContains(client.get(url), "MCP server (stdio)")
        counts.append(len(queries))
    assert counts[1] == counts[2]


def test_the_test_tries_what_is_typed_and_saves_none_of_it(client, page_url):
    with mcp_http() as server:
        typed = TYPED | {"url": server.config()["url"]}
        answer = client.post(f"{page_url}/test", typed)
        assertContains(answer, "It works")
        assertContains(answer, "not saved yet")
        assertNotContains(answer, "Save safe tools")
        assert stored().url == TYPED["url"]

        elsewhere = client.post(f"{page_url}/test", typed | {"headers": ""})
        assertContains(elsewhere, "never sent to a new destination", status_code=400)

        client.post(page_url, typed)
        assertContains(client.post(f"{page_url}/test", typed | {"headers": ""}), "Save safe tools")


def test_a_copy_starts_with_the_settings_and_without_the_credentials(client, page_url):
    client.post(page_url, TYPED | {"time_limit": "7"})

    form = client.get(f"{page_url}/copy").context["form"]
    client.post(f"{page_url}/copy", TYPED | {"name": "other", "headers": ""})

    assert [form[name].value() for name in ("name", "url", "time_limit")] == [None, TYPED["url"], 7]
    assert not connections.config_of(Connection.objects.get(name="other")).stored_credentials


def test_a_missing_credential_is_named_in_plain_words(client):
    place = {"host": "127.0.0.1", "port": 143, "security": "none", "interval": 30}
    typed = place | {"name": "mail", "username": "ann", "folder": "INBOX"}
    page = client.post("/app/settings/connections/new/imap", typed)
    assertContains(page, "The password is missing.", status_code=400)
