"""The OpenAPI schema is complete, and generated requests find no 5xx and no mismatch with it."""

import json
import re
import socket
import subprocess
import sys
from http import HTTPStatus

import pytest
import schemathesis
from django.contrib.staticfiles import finders
from django.core.management import call_command
from django.test.client import ClientHandler
from hypothesis import HealthCheck, Phase, given
from hypothesis import settings as hypothesis_settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from sessions_app.accounts import accounts
from tests import acts
from tests.belongings import fill, furnished, undone
from tests.factories import member_of
from tests.offline import offline

EXAMPLES = {GenerationMode.POSITIVE: 12, GenerationMode.NEGATIVE: 6}
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
# These need a state, a server or a cron line that the rest would not work with. Their own tests
# have it.
NEVER_SUCCEED = {
    "DELETE /channels/{id}/pair",
    "DELETE /connections/{id}/authorize",
    "POST /channels",
    "POST /channels/{id}/confirm",
    "POST /channels/{id}/pair",
    "POST /channels/{id}/renew",
    "POST /connections/{id}/authorize",
    "POST /invitations/accept",
    "POST /ssh-host-keys",
    "POST /synapse-backtests/{id}/cancel",
    "POST /synapse-backtests/{id}/start",
    "POST /synapse-expectations",
    "POST /synapse-schedules",
    "POST /telegram-bots",
}


def test_the_schema_is_valid_and_is_written_with_no_warning(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    assert "/synapse-deliveries/{id}/replay" in (tmp_path / "schema.yml").read_text()


def test_the_schema_needs_no_login_and_covers_the_routes_outside_drf(client):
    paths = client.get("/api/schema").json()["paths"]
    assert {"/healthz", "/webhooks/synapse", "/webhooks/{id}", "/sessions"} <= paths.keys()


def test_the_viewer_is_made_of_local_files_only(client):
    page = client.get("/api/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets
    assert [url for url in assets if not finders.find(url.removeprefix("/static/"))] == []


def test_an_offline_test_reaches_only_its_servers_and_starts_no_program():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with offline("http://{}:{}".format(*address)):
            socket.create_connection(address).close()
        with offline(), socket.socket() as client:
            with pytest.raises(OSError, match="offline"):
                client.connect(address)
            with pytest.raises(OSError, match="offline"):
                socket.getaddrinfo(*address)
            with pytest.raises(OSError, match="offline"):
                subprocess.run([sys.executable, "-V"])


def navi(target):
    """navi as a WSGI application. It signs each webhook, so that the body is what gets tested."""
    django = ClientHandler()

    def application(environ, start_response):
        path = environ["PATH_INFO"]
        if path.startswith("/webhooks/"):
            answer = acts.post(target, environ["wsgi.input"].read(), name=path.split("/")[2])
            status, headers = answer.status, [("Content-Type", "application/json")]
            body = json.dumps(answer.body).encode()
        else:
            response = django(environ)
            status, headers, body = response.status_code, [*response.items()], response.getvalue()
        start_response(f"{status} {HTTPStatus(status).phrase}", headers)
        return [body]

    return application


def sound_bodies(things):
    """For the operations whose rules chance would not satisfy."""
    server = {"kind": "mcp_stdio", "name": "tracker", "config": {"command": "tracker-mcp"}}
    return {
        "PUT /config": {"rules": [{"action": "ignore"}]},
        "POST /connections": server,
        "POST /erasures": {"q": "anything"},
        "POST /grants": {"tool": "synapse_instructions"},
        "PUT /on-call": {"rota": [things["user"].username]},
        "POST /on-call/overrides": {
            "username": things["user"].username,
            "ends_at": "2999-01-01T00:00:00Z",
        },
        "PATCH /on-call/overrides/{id}": {"ends_at": "2999-01-01T00:00:00Z"},
        "POST /push-subscriptions": things["browser"],
        "POST /sessions/{id}/messages": {"content": "Hello"},
        "POST /shares": {"source": "notes", "audience": "chat:tg:42"},
        "POST /synapse-deliveries/replay": {"ids": [things["delivery"].pk, 0]},
        "POST /synapse-deliveries/{id}/replay": {"confirm": True},
        "POST /synapse-holds/resume": {"reason": "loop"},
        "POST /synapse-pins": {"delivery_id": things["delivery"].pk, "action": "skip"},
        "POST /synapse-rules": {"action": "ignore"},
        "POST /synapse-targets": {"token_ref": "shop", "scheme": "hmac"},
        "POST /workspaces": {"name": "Ops"},
        "POST /webhooks/synapse": {"event_id": 1},
        "POST /webhooks/{id}": {"event_id": 1},
    }


def try_out(operation, things, headers):
    """Returns the statuses that the operation answered with."""
    statuses = set()

    def send(case):
        for name in re.findall(r"{(\w+)}", operation.path):
            case.path_parameters[name] = fill(name, operation.path, things)
        with undone():
            response = case.call(headers=headers)
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    if body := sound_bodies(things).get(operation.label):
        send(operation.Case(body=body, media_type=next(iter(operation.body)).media_type))
    has_input = operation.body or operation.query
    for mode in EXAMPLES if has_input else [GenerationMode.POSITIVE]:
        seeded = hypothesis_settings(
            max_examples=EXAMPLES[mode] if has_input else 1,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        seeded(given(operation.as_strategy(generation_mode=mode))(send))()
    return statuses


def test_generated_requests_find_no_server_error_and_no_mismatch(db, model, settings, subtests):
    with furnished(model, settings, shared=True) as things:
        schema = schemathesis.openapi.from_wsgi("/api/schema", navi(things["target"]))
        headers = {"Authorization": f"Bearer {accounts.create_token(user=things['user'])}"}
        headers["Navi-Workspace"] = things["workspace"].slug
        member_of(things["workspace"], "owner")
        for operation in (found.ok() for found in schema.get_all_operations()):
            with subtests.test(operation.label):
                statuses = try_out(operation, things, headers)
                assert min(statuses) < 300 or operation.label in NEVER_SUCCEED, statuses
