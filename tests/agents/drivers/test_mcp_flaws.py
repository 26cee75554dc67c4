import pytest

from agents.drivers import mcp
from agents.drivers.configs import McpHttpServer
from agents.drivers.mcp_pool import Pool, Server
from agents.tools import ToolError, Unauthorized, Unreachable
from tests.servers.wayward_mcp import INSTRUCTIONS, SCHEMAS, wayward_mcp


@pytest.fixture
def server():
    with wayward_mcp() as server:
        yield server


def connect(url):
    return mcp.connect(McpHttpServer(url=url), allow_private=True)


def test_a_flawed_tool_hides_none_of_its_neighbours(server):
    with connect(server.url) as client:
        assert [tool.name for tool in client.listing.tools] == [*SCHEMAS]
        assert [tool.name for tool in client.listing.tools if tool.flaw] == ["scalar"]
        assert client.listing.instructions == INSTRUCTIONS


def test_an_expired_session_is_started_again_and_the_call_made_once(server):
    pool, kept = Pool(lambda: 1), Server("key", McpHttpServer(url=server.url), allow_private=True)
    pool.listing(kept)
    server.sessions.clear()
    assert pool.call(kept, "search", {}).text == 'Found 1 ticket.\n{"id": 7}'
    pool.end()
    assert server.calls == [("search", {})]


@pytest.mark.parametrize(
    ("path", "status", "challenge", "advice", "failure"),
    [
        ("/sse", 405, "", "old HTTP+SSE transport", ToolError),
        ("/", 404, "", "No streamable HTTP endpoint", ToolError),
        ("/mcp", 401, 'Bearer resource_metadata="/.well-known/x"', "OAuth sign-in", Unauthorized),
        ("/mcp", 401, "Bearer", "wants credentials", Unauthorized),
        ("/mcp", 503, "", "HTTP 503", Unreachable),
    ],
)
def test_a_refusal_is_explained(server, path, status, challenge, advice, failure):
    server.refusal = (status, {"WWW-Authenticate": challenge})
    with pytest.raises(ToolError) as caught, connect(server.url.replace("/mcp", path)):
        pass
    assert advice in str(caught.value)
    assert caught.type is failure
