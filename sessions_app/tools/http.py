"""`http_get` and `http_send`: requests under the base URL of one of the user's connections."""

from collections.abc import Iterator

from agents import drivers
from agents.drivers import request_patterns
from agents.drivers.configs import HttpApi
from agents.text import clip
from agents.tools import Arguments, Consent, Result, Tool, parameters
from sessions_app.connections import connections
from sessions_app.files import files
from sessions_app.toolbox import ToolContext
from sessions_app.tools.reach import named
from sessions_app.trust.parties import Party

GET = "http_get"
SEND = "http_send"

GET_DESCRIPTION = """\
Read a web page or an API with a GET request. HTML comes back as Markdown. What it returns is \
outside text. The connections, each of which reaches only what is under its URL:"""
SEND_DESCRIPTION = f"""\
Send a request that may change something, through a connection of {GET}. The user may be asked \
first."""

KEPT = "The server redirected to another host, whose answer has been kept as a file."

WHERE = {
    "connection": {"type": "string", "description": "A name from the list of connections."},
    "path": {"type": "string", "description": "Under the connection's URL, such as /issues/7."},
}
QUERY = {
    "query": {
        "type": "object",
        "description": "Query parameters.",
        "additionalProperties": {"type": ["string", "number", "boolean"]},
    }
}
BODY = {
    "body": {"type": "string", "description": "The request's body, as text."},
    "content_type": {"type": "string", "description": "application/json, unless you say."},
}
METHOD = {"method": {"type": "string", "enum": [*request_patterns.METHODS]}}
SEND_PARAMETERS = parameters(WHERE | METHOD, QUERY | BODY)


def tools(context: ToolContext) -> Iterator[Tool]:
    apis = connections.of_type(HttpApi, context.connections)
    if not apis:
        return

    def consent(arguments: Arguments) -> Consent | None:
        connection, api = named(arguments["connection"], apis, what="connection")
        if is_safe(api, arguments):
            return None
        url = drivers.http.locate(api, arguments["path"], arguments.get("query"))
        request = f"{arguments['method']} {url}"
        return Consent(
            summary=f"On {connection.name}, send {clip(request, 2000)}",
            scope=f"{connections.identity(connection, api)} {request}",
            connection_id=connection.pk,
        )

    def send(method: str, arguments: Arguments) -> Result:
        _, api = named(arguments["connection"], apis, what="connection")
        return drivers.http.request(
            api,
            method,
            drivers.http.locate(api, arguments["path"], arguments.get("query")),
            body="" if method == "GET" else arguments.get("body", ""),
            content_type=arguments.get("content_type", "application/json"),
            allow_private=context.workspace.is_admin,
        )

    def get(arguments: Arguments) -> Result:
        try:
            return send("GET", arguments)
        except drivers.http.Redirected as redirect:
            connection, api = named(arguments["connection"], apis, what="connection")
            asked = drivers.http.locate(api, arguments["path"], arguments.get("query"))
            answer = drivers.http.download(api, asked, redirect)
        sources = [Party.connection(connection.pk)]
        file = files.keep(
            session=context.session,
            name=answer.name,
            content=answer.content or b"",
            charset=answer.charset,
            sources=sources,
        )
        return Result(f"{KEPT}\n{files.listing([file])}")

    def connection_id(arguments: Arguments) -> int:
        return named(arguments["connection"], apis, what="connection")[0].pk

    listed = [f"- {c.name}: {api.url} {api.description}".strip() for c, api in apis.items()]
    safe = [
        f"Safe on {c.name}, with no query: {', '.join(api.safe_requests)}"
        for c, api in apis.items()
        if api.safe_requests
    ]
    yield Tool(
        name=GET,
        description="\n".join([GET_DESCRIPTION, *listed]),
        parameters=parameters(WHERE, QUERY),
        run=get,
        repeatable=lambda arguments: True,
        audience=lambda arguments: Party.connection(connection_id(arguments)),
    )
    yield Tool(
        name=SEND,
        description="\n".join([SEND_DESCRIPTION, *safe]),
        parameters=SEND_PARAMETERS,
        run=lambda arguments: send(arguments["method"], arguments),
        consent=consent,
        connection=connection_id,
    )


def is_safe(api: HttpApi, arguments: Arguments) -> bool:
    """Does one of the connection's patterns allow the request that this call would send?"""
    url = drivers.http.locate(api, arguments["path"], arguments.get("query"))
    return request_patterns.allows(
        api.safe_requests,
        arguments["method"],
        url.raw_path.decode(),
        base=drivers.http.locate(api, "").raw_path.decode(),
        body=arguments.get("body", ""),
    )
