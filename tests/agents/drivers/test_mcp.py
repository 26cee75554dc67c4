import logging
import os
from functools import partial

import pytest

from agents.drivers import mcp, pinned
from agents.drivers.configs import McpHttpServer, McpStdioServer
from agents.tools import OutcomeUnknown, Result, ToolError, Unreachable
from tests.servers.mcp_server import TOOLS, mcp_http, stdio_config

PATIENT = {"allow_private": True, "timeout": 120}


@pytest.fixture
def server():
    with mcp_http() as server:
        yield server


@pytest.fixture(scope="module", params=["stdio", "http"])
def client(request):
    with mcp_http() as server:
        if request.param == "stdio":
            config = McpStdioServer(**stdio_config(time_limit=2))
        else:
            config = McpHttpServer(**server.config(time_limit=2))
        with mcp.connect(config, **PATIENT) as client:
            yield client


def failure_to_connect(config, **options):
    with pytest.raises(ToolError) as caught, mcp.connect(config, **PATIENT | options):
        pass
    assert caught.type is not OutcomeUnknown
    return str(caught.value)


def test_every_page_of_tools_is_listed(client):
    listed = [
        (tool.name, tool.description, tool.input_schema["properties"])
        for tool in client.listing.tools
    ]
    assert listed == [
        (tool.name, tool.description, tool.input_schema["properties"]) for tool in TOOLS
    ]


def test_content_that_is_not_text_is_described(client):
    assert client.call("chart", {}).text.splitlines() == [
        "[image/png content, not shown]",
        "[link to report: report://7]",
        "[note://1]",
        "Привет",
        '{"points": 3}',
    ]


def test_a_tools_failure_is_a_result_without_the_credential(client):
    assert client.call("fail", {}) == Result("The calendar refused [hidden].", is_error=True)


def test_a_refused_call_is_a_plain_failure(client):
    with pytest.raises(ToolError, match="Unknown tool") as caught:
        client.call("missing", {})
    assert caught.type is ToolError


def test_a_program_gets_only_its_own_variables_and_ends_with_the_block(monkeypatch):
    monkeypatch.setenv("SECRET_KEY", "navi's own")
    with (
        pytest.raises(KeyError),
        mcp.connect(McpStdioServer(**stdio_config()), **PATIENT) as client,
    ):
        assert client.call("getenv", {"variable": "TOKEN"}).text == "[hidden]"
        assert client.call("getenv", {"variable": "SECRET_KEY"}).text == "unset"
        pid = int(client.call("pid", {}).text)
        raise KeyError
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_program_that_cannot_start_says_why():
    assert "No such file" in failure_to_connect(McpStdioServer(command="/missing/program"))
    config = stdio_config(command="sh", args=["-c", "echo bad login $TOKEN >&2"])
    assert "bad login [hidden]" in failure_to_connect(McpStdioServer(**config))


def test_a_silent_program_is_given_up_and_ended(tmp_path):
    config = McpStdioServer(command="sh", args=["-c", f"echo $$ > {tmp_path}/pid; exec sleep 60"])
    assert "in time" in failure_to_connect(config, timeout=1)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_dead_or_silent_url_is_a_plain_failure(closed_port, silent_port):
    dead, silent = (McpHttpServer(url=f"http://127.0.0.1:{p}") for p in (closed_port, silent_port))
    assert "could not be reached" in failure_to_connect(dead)
    assert "in time" in failure_to_connect(silent, timeout=0.5)


def test_a_wrong_credential_shows_the_status_and_logs_no_url(server, caplog):
    caplog.set_level(logging.DEBUG)
    url = server.config()["url"] + "?key=hunter22"
    message = failure_to_connect(McpHttpServer(url=url))
    assert "HTTP 401" in message
    logged = [r.getMessage() for r in caplog.records if not r.name.startswith("uvicorn")]
    assert "hunter22" not in message + "".join(logged)


@pytest.mark.parametrize(
    ("status", "failure"), [(403, ToolError), (429, Unreachable), (504, OutcomeUnknown)]
)
def test_only_a_server_error_leaves_a_call_in_doubt(server, status, failure):
    with mcp.connect(McpHttpServer(**server.config()), **PATIENT) as client:
        server.outage = status
        with pytest.raises(ToolError, match=f"HTTP {status}") as caught:
            client.call("pid", {})
    assert caught.type is failure


def test_private_servers_need_permission(server):
    remote, program = McpHttpServer(**server.config()), McpStdioServer(**stdio_config())
    assert "private address" in failure_to_connect(remote, allow_private=False)
    assert server.hosts == []
    assert "Only an admin" in failure_to_connect(program, allow_private=False)


def test_requests_go_to_the_checked_address_under_the_urls_name(server, monkeypatch):
    monkeypatch.setattr(pinned, "public_address", lambda url: "127.0.0.1")
    config = McpHttpServer(**server.config(url=f"http://mcp.test:{server.port}/mcp"))
    with mcp.connect(config, allow_private=False) as client:
        assert client.call("add", {"a": 1, "b": 1}).text == "2"
    assert set(server.hosts) == {f"mcp.test:{server.port}"}


def test_a_public_servers_answer_is_capped(server, monkeypatch):
    monkeypatch.setattr(pinned, "public_address", lambda url: "127.0.0.1")
    monkeypatch.setattr(pinned, "transport", partial(pinned.transport, most_bytes=5000))
    with (
        mcp.connect(McpHttpServer(**server.config()), allow_private=False) as client,
        pytest.raises(OutcomeUnknown, match="over 5000 bytes"),
    ):
        client.call("add", {"a": "long" * 2000, "b": "answer"})


def test_a_server_of_the_older_handshake_works(server, monkeypatch):
    monkeypatch.setattr(mcp, "Client", partial(mcp.Client, mode="legacy"))
    with mcp.connect(McpHttpServer(**server.config()), **PATIENT) as client:
        assert client.call("add", {"a": 1, "b": 2}).text == "3"
