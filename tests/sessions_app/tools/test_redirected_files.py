import pytest

from agents.drivers import pinned
from agents.scripted import call
from sessions_app.connections import connections
from sessions_app.models import File
from tests import acts, documents
from tests.servers.website import website

LOG = call("http_get", connection="forge", path="/runs/7/logs")


@pytest.fixture
def forge(admin):
    with website() as site:
        connections.create(
            workspace=admin.workspace, kind="http", name="forge", config=site.config()
        )
        yield site


@pytest.fixture
def store(forge):
    with website() as site:
        site.origin = site.origin.replace("127.0.0.1", "localhost")
        site.serve("/logs.zip", documents.zipped({"build.txt": "error: no such module"}))
        signed = {"Location": f"{site.origin}/logs.zip?sig=hush", "Set-Cookie": "login=ann"}
        forge.serve("/api/runs/7/logs", status=302, **signed)
        yield site


@pytest.fixture
def store_is_public(monkeypatch):
    monkeypatch.setattr(pinned, "public_address", lambda url: "127.0.0.1")


def test_a_log_on_another_host_is_fetched_with_no_credentials_and_kept_as_a_file(
    admin, model, store, store_is_public
):
    read = call("read_file", name="logs.zip", member="build.txt")
    kept, text = acts.results_of(model, admin, LOG, read)
    [(_, path, headers, _)] = store.requests
    assert (path, headers["Authorization"], headers["Cookie"]) == ("/logs.zip?sig=hush", None, None)
    assert "hush" not in kept
    assert "error: no such module" in text
    assert File.objects.get().sources == [f"connection:{admin.workspace.connections.get().pk}"]


def test_a_redirect_to_a_private_address_is_not_followed_even_for_an_admin(admin, model, store):
    [result] = acts.results_of(model, admin, LOG)
    assert ("private address" in result, store.requests) == (True, [])


def test_the_model_cannot_name_the_host_through_an_open_redirect(
    admin, model, store, store_is_public
):
    aimed = call("http_get", connection="forge", path="/runs/7/logs", query={"to": store.origin})
    [result] = acts.results_of(model, admin, aimed)
    assert ("Not followed" in result, store.requests) == (True, [])
