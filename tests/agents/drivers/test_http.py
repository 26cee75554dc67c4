import pytest

from agents.drivers import http, pinned
from agents.drivers.configs import HttpApi
from agents.tools import OutcomeUnknown, Result, ToolError, Unreachable
from tests.servers.website import TOKEN, website

WIKI = HttpApi(url="https://wiki.test/api/")


@pytest.fixture
def site():
    with website() as site:
        yield site


def ask(config, path, method="GET", allow_private=True, **options):
    api = HttpApi(**config)
    return http.request(api, method, http.locate(api, path), allow_private=allow_private, **options)


@pytest.mark.parametrize(
    "path", ["pages/7", " /pages/7 ", "/api/pages/7", "HTTPS://Wiki.test:443/api/pages/7"]
)
def test_a_path_may_be_written_in_any_usual_way(path):
    assert http.locate(WIKI, path, {"q": "я&b"}) == "https://wiki.test/api/pages/7?q=%D1%8F%26b"


@pytest.mark.parametrize(
    "path",
    [
        *("../admin", "/a/../../admin", "%2e%2e/admin", "%252e%252e/admin", "..%2fadmin"),
        *("..\\admin", "..;/admin", "https://wiki.test/apis", "http://wiki.test/api/a"),
        *("https://other.test/api/a", "https://wiki.test:8443/api/a", "https://a@wiki.test/api/a"),
    ],
)
def test_no_path_leads_out_of_the_base(path):
    with pytest.raises(ToolError, match=r"only what is under https://wiki\.test/api/"):
        http.locate(WIKI, path)


@pytest.mark.parametrize("path", ["//other.test/a", "@other.test/a", ".other.test/a"])
def test_a_path_that_looks_like_a_host_is_a_path(path):
    assert str(http.locate(HttpApi(url="https://wiki.test"), path)).startswith("https://wiki.test/")


def test_a_page_comes_as_text_with_its_links(site):
    page = """<meta charset="windows-1251"><style>p {}</style><script>go()</script>
        <h1>Сбой</h1><p>See <a href="/api/log">the_log</a> &amp; wait.</p>"""
    site.serve("/api/status", page.encode("cp1251"), kind="text/html")
    assert ask(site.config(), "status").text == (
        "HTTP 200 OK\n\n# Сбой\n\nSee [the_log](/api/log) & wait."
    )


def test_a_page_of_unclosed_tags_is_still_read(site):
    site.serve("/api/old", "<div>x" * 2000, kind="text/html")
    assert ask(site.config(), "old").text.count("x") == 2000


def test_the_headers_are_sent_and_never_come_back(site):
    site.serve("/api/echo", f'{{"bad": "{TOKEN}"}}', status=403, kind="application/json")
    assert ask(site.config(), "echo") == Result('HTTP 403 Forbidden\n\n{"bad": "[hidden]"}', True)
    assert site.requests[0][2]["Authorization"] == f"token {TOKEN}"


def test_what_is_not_read_is_said(site, monkeypatch):
    monkeypatch.setattr(http, "MAX_BODY_BYTES", 10)
    site.serve("/api/logo", b"\x89PNG", kind="image/png")
    site.serve("/api/log", "0123456789abc")
    assert ask(site.config(), "logo").text.endswith("[image/png content, not shown]")
    assert ask(site.config(), "log").text.endswith("first 10 bytes were read.]\n\n0123456789")


def test_redirects_stay_on_the_base(site):
    site.serve("/api/new", "Here.")
    with website() as other:
        places = {"old": "new", "up": "/admin", "away": f"{other.origin}/api/", "loop": "loop"}
        for path, place in places.items():
            site.serve(f"/api/{path}", status=307, Location=place)
        assert ask(site.config(), "old").text.endswith("Here.")
        assert ask(site.config(), "old", "POST").text.endswith("Redirect\nLocation: new")
        for path, cause in {"up": "not under", "away": "not under", "loop": "5 times"}.items():
            with pytest.raises(ToolError, match=cause):
                ask(site.config(), path)
    assert other.requests == []
    assert "/admin" not in [request[1] for request in site.requests]


def test_a_private_address_needs_permission(site, monkeypatch):
    with pytest.raises(ToolError, match=r"private address\. Only admins"):
        ask(site.config(), "a", allow_private=False)
    assert site.requests == []
    monkeypatch.setattr(pinned, "public_address", lambda url: "127.0.0.1")
    named = site.config(url=site.origin.replace("127.0.0.1", "wiki.test"))
    assert ask(named, "a", allow_private=False).text == "HTTP 404 Not Found"
    assert site.requests[0][2]["Host"].startswith("wiki.test:")


def test_only_a_change_that_was_sent_is_in_doubt(site, closed_port):
    site.serve("/api/drop", status=None)
    cases = [
        (site.config(), "GET", ToolError),
        (site.config(), "POST", OutcomeUnknown),
        ({"url": f"http://127.0.0.1:{closed_port}"}, "POST", Unreachable),
    ]
    for config, method, failure in cases:
        with pytest.raises(ToolError) as caught:
            ask(config, "drop", method)
        assert caught.type is failure


def test_a_silent_server_is_given_up(silent_port):
    with pytest.raises(ToolError, match="within 1 s"):
        ask({"url": f"http://127.0.0.1:{silent_port}", "time_limit": 1}, "a")
