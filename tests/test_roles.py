"""Every route, page and socket of a shared workspace, as each kind of member and of non-member.

The routes come from the schema, and the pages from the URLconf. One that is not named here must be
open to all members if it only reads, and else to owners alone.
"""

import re
from copy import deepcopy

import pytest
from asgiref.sync import async_to_sync
from channels.db import database_sync_to_async
from channels.testing import WebsocketCommunicator
from drf_spectacular.generators import SchemaGenerator

from navi_project.asgi import application
from sessions_app.accounts import accounts
from sessions_app.connections import connections
from sessions_app.live import consumers, monitor
from sessions_app.models import Connection
from sessions_app.workspaces import members
from synapse_app.api.rules import RuleViewSet
from tests.belongings import MARK, fill, furnished, undone
from tests.crawler import app_routes
from tests.factories import SessionFactory, UserFactory, member_of
from tests.rest import client_of
from tests.test_isolation import Visitor

ROLES = ["owner", "responder", "viewer"]
NOT_MEMBERS = ["outsider", "removed"]

FOR_RESPONDERS = re.compile(
    r"POST /approvals/|(POST|PATCH) /sessions|\w+ /(notes|synapse-pins)|POST /synapse-holds/"
    r"|POST /synapse-deliveries/.*(replay|review)"
    r"|POST /notifications/.*acknowledge|\w+ /on-call/overrides"
    r"|POST /synapse-batches/|POST /synapse-schedules/.*run"
)
# What is a person's own, and so theirs to change in any role.
FOR_VIEWERS = re.compile(
    r"\w+ /(channels|tokens|push-subscriptions|connections/.*pair"
    r"|notifications/read|invitations/accept)"
    r"|POST /workspaces$"
)
READ_BY_OWNERS = re.compile(r"GET /config|GET /invitations")


PAGES_FOR_RESPONDERS = re.compile(
    r"POST /app/(approvals/<|settings/(notes|pins)|sessions/(new|.*/(send|stop|rename|profile))"
    r"|activity/(outage|held|selected|review/|failures/replay)"
    r"|activity/.*/(replay|resume|discard|pin|correct|review)"
    r"|on-call/overrides|notifications/.*acknowledge"
    r"|upcoming/.*/(run|release))"
)
PAGES_FOR_VIEWERS = re.compile(
    r"POST /app/(settings/(account|channels/|connections/.*pair)|notifications/(read|test|devices)"
    r"|activity/failures/dismiss|teams/new|settings/members/leave)"
)
OWN_THINGS = re.compile(r".*/(channels|push-subscriptions|devices|tokens)/[{<]")
"""Another member's are not there, even for an owner."""


OWN_SHIFTS = re.compile(r"(PATCH|DELETE) /on-call/overrides/")
"""A responder can change their own, and the one that the tests have is the owner's."""


def needed(label):
    if label.startswith("GET"):
        return "owner" if READ_BY_OWNERS.match(label) else "viewer"
    if FOR_VIEWERS.match(label) or PAGES_FOR_VIEWERS.match(label):
        return "viewer"
    is_for_responders = FOR_RESPONDERS.match(label) or PAGES_FOR_RESPONDERS.match(label)
    return "responder" if is_for_responders else "owner"


def is_too_low(who, label):
    if OWN_SHIFTS.match(label):
        return who != "owner"
    return ROLES.index(who) > ROLES.index(needed(label))


def person(who, workspace):
    """An outsider is an admin and a superuser, which must be of no use."""
    if who == "outsider":
        return UserFactory(admin=True)
    user = member_of(workspace, "owner" if who == "removed" else who)
    if who == "removed":
        members.remove(membership=workspace.memberships.get(user=user))
    return user


@pytest.fixture(scope="module")
def operations():
    """Those that take a login. The webhooks and the health check do not."""
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    return {
        f"{method.upper()} {path}": operation
        for path, methods in paths.items()
        for method, operation in methods.items()
        if not path.startswith(("/webhooks/", "/healthz"))
    }


@pytest.fixture
def things(db, model, settings):
    with furnished(model, settings, shared=True) as things:
        config = {
            "url": "https://mcp.example.com/key-in-the-path",
            "headers": {"X-Key": "key-in-a-header"},
        }
        connections.create(
            workspace=things["workspace"], kind="mcp_http", name="tools", config=config
        )
        yield things


def secrets_of(things):
    bot = connections.config_of(Connection.objects.get(kind="telegram"))
    return ["key-in-", things["target"].secret, bot.token.get_secret_value()]


def faults(who, things, labels):
    client, secrets = (
        client_of(person(who, things["workspace"]), things["workspace"]),
        secrets_of(things),
    )
    for label in labels:
        method, route = label.split()
        path = re.sub(r"{(\w+)}", lambda match, route=route: fill(match[1], route, things), route)
        with undone():
            answer = client.generic(method, path, "{}", content_type="application/json")
        status, text = answer.status_code, answer.getvalue().decode(errors="replace")
        code = answer.data["code"] if status >= 400 else ""
        if who in NOT_MEMBERS:
            is_right = (status, code) == (404, "no_workspace") and MARK not in text
        elif is_too_low(who, label):
            is_right = (status, code) == (403, "role")
        else:
            is_right = status in (
                [404] if OWN_THINGS.match(label) else [*range(200, 300), 400, 409]
            )
        if not is_right:
            yield f"{who}: {label} answers {status} {code}"
        if who != "owner" and any(secret in text for secret in secrets):
            yield f"{who}: {label} shows a secret"


def test_each_route_lets_in_the_roles_that_it_should(things, operations):
    assert len(operations) > 100
    assert [f for who in ROLES + NOT_MEMBERS for f in faults(who, things, operations)] == []


def page_faults(who, things):
    workspace, secrets = things["workspace"], secrets_of(things)
    visitor = Visitor(person(who, workspace))
    for route in app_routes():
        for method in ("GET", "POST"):
            label, url = f"{method} {route.pattern}", workspace.page_url(route.path(things))
            visitor.client.cookies = deepcopy(visitor.cookies)
            with undone():
                answer = visitor.client.generic(method, url)
            status, text = answer.status_code, answer.getvalue().decode()
            if who in NOT_MEMBERS:
                is_right = status == 404 and MARK not in text
            elif is_too_low(who, label):
                is_right = status == 403
            elif OWN_THINGS.match(label):
                is_right = status in (404, 405)
            else:
                # These two are for somebody who holds a link, and have nothing to do with a role.
                needs_link = re.search("first-run|invitations", label)
                is_right = needs_link or (status < 500 and status not in (403, 404))
            if not is_right:
                yield f"{who}: {label} answers {status}"
            if who != "owner" and any(secret in text for secret in secrets):
                yield f"{who}: {label} shows a secret"


def test_each_page_lets_in_the_roles_that_it_should(things):
    assert len(app_routes()) > 100
    assert [fault for who in ROLES + NOT_MEMBERS for fault in page_faults(who, things)] == []


def test_the_schema_names_the_header_and_the_role(operations):
    for label, operation in operations.items():
        assert "Navi-Workspace" in [each["name"] for each in operation["parameters"]], label
        # Anyone may leave, so the lowest role is a viewer's.
        role = "viewer" if label == "DELETE /members/{username}" else needed(label)
        assert operation["x-role"] == role, label


def test_a_route_that_let_in_too_low_a_role_would_be_caught(things, monkeypatch):
    monkeypatch.setattr(RuleViewSet, "open_to", {"destroy": "responder"})
    [fault] = faults("responder", things, ["DELETE /synapse-rules/{id}"])
    assert "answers 204" in fault


def dial(user, path, workspace, *, by_header):
    token = accounts.create_token(user=user)
    headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {token}".encode())]
    if by_header:
        headers.append((b"navi-workspace", workspace.slug.encode()))
    url = path if by_header else f"{path}?workspace={workspace.slug}"
    return lambda: WebsocketCommunicator(application, url, headers)


def socket_paths(workspace):
    session = SessionFactory(workspace=workspace)
    patterns = filter(None, (str(route.pattern) for route in consumers.routes))
    return ["/" + pattern.replace("<uuid:pk>", str(session.pk)) for pattern in patterns]


@async_to_sync
async def is_admitted(open_socket):
    socket = open_socket()
    admitted, _ = await socket.connect(timeout=60)
    await socket.disconnect(timeout=60)
    return admitted


@pytest.mark.django_db(transaction=True)
def test_each_socket_admits_members_only_and_closes_on_one_who_is_removed(team, monkeypatch):
    monkeypatch.setattr(monitor, "CHECK_SECONDS", 600)  # so that it is the removal that closes them
    paths = socket_paths(team)
    for who in ROLES + NOT_MEMBERS:
        user = person(who, team)
        for path in paths:
            for by_header in (True, False):
                admitted = is_admitted(dial(user, path, team, by_header=by_header))
                assert admitted == (who in ROLES), (who, path, by_header)

    leaver = person("owner", team)
    dials = [dial(leaver, path, team, by_header=True) for path in paths]

    @async_to_sync
    async def after_removal():
        sockets = [open_socket() for open_socket in dials]
        for socket in sockets:
            await socket.connect(timeout=60)
            await socket.receive_json_from(timeout=60)
        await database_sync_to_async(
            lambda: members.remove(membership=team.memberships.get(user=leaver))
        )()
        return [await socket.receive_output(timeout=60) for socket in sockets]

    assert after_removal() == [{"type": "websocket.close", "code": 4404}] * 2
