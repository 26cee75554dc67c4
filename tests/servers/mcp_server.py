"""An MCP server built on the SDK. Run as a script, it speaks over stdio."""

import os
import socket
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import mcp_types as types
import uvicorn
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from starlette.responses import Response

TOKEN = "loopback-mcp-token"
PAGE_SIZE = 3


def _tool(name, description, **properties):
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    return types.Tool(name=name, description=description, input_schema=schema)


TOOLS = [
    _tool("add", "Add two numbers.", a={"type": "integer"}, b={"type": "integer"}),
    _tool(
        "notes.append", "Add a line to a file.", path={"type": "string"}, text={"type": "string"}
    ),
    _tool("chart", "Return content that is not text."),
    _tool("fail", "Report a failure that quotes the token."),
    _tool("hang", "Never answer."),
    _tool("pid", "Give the server's process id."),
    _tool("getenv", "Read an environment variable.", variable={"type": "string"}),
    _tool("exit", "End a stdio server in the middle of the call."),
]


async def _list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    end = start + PAGE_SIZE
    cursor = str(end) if end < len(TOOLS) else None
    return types.ListToolsResult(tools=TOOLS[start:end], next_cursor=cursor)


async def _call_tool(context, params):
    arguments = params.arguments
    match params.name:
        case "add":
            text = str(arguments["a"] + arguments["b"])
        case "notes.append":
            with Path(arguments["path"]).open("a") as notes:
                print(arguments["text"], file=notes)
            text = "Noted."
        case "chart":
            note = types.TextResourceContents(uri="note://1", text="Привет")
            content = [
                types.ImageContent(data="AAAA", mime_type="image/png"),
                types.ResourceLink(name="report", uri="report://7"),
                types.EmbeddedResource(resource=note),
            ]
            return types.CallToolResult(content=content, structured_content={"points": 3})
        case "fail":
            text = f"The calendar refused {TOKEN}."
        case "hang":
            await anyio.sleep_forever()
        case "pid":
            text = str(os.getpid())
        case "getenv":
            text = os.environ.get(arguments["variable"], "unset")
        case "exit" if __name__ == "__main__":
            os._exit(1)
        case _:
            raise MCPError(code=types.INVALID_PARAMS, message=f"Unknown tool {params.name}")
    content = [types.TextContent(text=text)]
    return types.CallToolResult(content=content, is_error=params.name == "fail")


def sdk_server():
    return Server("loopback", on_list_tools=_list_tools, on_call_tool=_call_tool)


def stdio_config(**changes):
    """The fields of an McpStdioServer that starts this server."""
    return {"command": sys.executable, "args": [__file__], "env": {"TOKEN": TOKEN}, **changes}


@dataclass
class McpHttp:
    port: int
    hosts: list = field(default_factory=list)
    """The Host header of each request."""
    outage: int | None = None
    """A status to answer every request with."""

    def config(self, **changes):
        """The fields of an McpHttpServer that reaches this server."""
        url = f"http://127.0.0.1:{self.port}/mcp"
        return {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}, **changes}


@contextmanager
def mcp_http():
    # The SDK's default would refuse every Host header but a loopback name.
    app = sdk_server().streamable_http_app(host="mcp.test")

    async def guarded(scope, receive, send):
        status = None
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            handle.hosts.append(headers[b"host"].decode())
            is_known = headers.get(b"authorization") == f"Bearer {TOKEN}".encode()
            status = handle.outage if is_known else 401
        await (Response(status_code=status) if status else app)(scope, receive, send)

    with listening(lambda port: guarded) as port:
        handle = McpHttp(port)
        yield handle


@contextmanager
def listening(build):
    """Serves the ASGI app that `build` makes for a free port, and yields that port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            build(port), log_config=None, ws="none", timeout_graceful_shutdown=1
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()


async def _serve_stdio():
    server = sdk_server()
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(_serve_stdio)
