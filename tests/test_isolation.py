"""Nobody reads or changes anything of another account's, through any route or socket.

Django admin is left to its own tests, since staff are meant to see more there.
"""

import io
import re
import zipfile
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from unittest.mock import patch
from urllib.parse import urlencode

import pytest
from asgiref.sync import async_to_sync
from channels.db import database_sync_to_async
from channels.testing import WebsocketCommunicator
from django.apps import apps
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex
from django.db import connection
from django.test import Client
from django.urls import get_resolver

from navi_project.asgi import application
from sessions_app.accounts import accounts
from sessions_app.api import unknown_names
from sessions_app.conversations import chat
from sessions_app.live import consumers
from sessions_app.notifications import inbox
from synapse_app.models import Target
from synapse_app.targets import targets
from tests.belongings import MARK, fill, furnished, undone
from tests.factories import SessionFactory, UserFactory

APPS = ["sessions_app", "synapse_app"]
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
STRANGERS = ["another user", "an admin", "anonymous"]
PUBLIC = {
    *("/", "/app", "/favicon.ico", "/healthz", "/api/schema", "/api/docs"),
    "/api/config-schema",
    *("/app/login", "/app/logout", "/app/manifest.webmanifest", "/app/service-worker.js"),
    *("/app/invitations/<str:token>", "/app/login/code"),
    *("/app/login/sso", "/app/login/sso/callback", "/oauth/<int:number>/callback"),
}
NOT_IDS = {
    "after": 0,
    "before": 10**9,
    "kind": "mcp_http",
    "number": 1,
    "reason": "budget",
    "token": "unknown",
    "tool": "synapse_instructions",
}


@dataclass(frozen=True)
class Route:
    pattern: str

    @property
    def has_id(self):
        return bool({*re.findall(r"(\w+)>", self.pattern)} - NOT_IDS.keys())

    def path(self, things):
        def value(match):
            name = match[1]
            if name == "kind" and "/channels/" in self.pattern:
                return "ntfy"
            return str(NOT_IDS[name]) if name in NOT_IDS else fill(name, self.pattern, things)

        return re.sub(r"<(?:\w+:)?(\w+)>", value, self.pattern)


def routes():
    found = extract_views_from_urlpatterns(get_resolver().url_patterns)
    patterns = [simplify_regex(pattern) for _, pattern, _, _ in found]
    return [Route(pattern) for pattern in patterns if not pattern.startswith("/admin/")]


class Visitor:
    """Uses pages with the browser's login, and REST with a token."""

    def __init__(self, user):
        self.client, self.headers = Client(), {}
        if user:
            self.client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
            self.headers = {"Authorization": f"Bearer {accounts.create_token(user=user)}"}
        self.cookies = self.client.cookies

    # One set of fields goes to every route, and must get as far as its view.
    @patch.object(unknown_names, "refuse", lambda request: None)
    def ask(self, method, path, fields):
        self.client.cookies = deepcopy(self.cookies)
        send = getattr(self.client, method.lower())
        if method != "GET" and not path.startswith("/app/"):
            return send(path, fields, content_type="application/json", headers=self.headers)
        url = f"{path}?{urlencode(fields, doseq=True)}"
        return send(url, fields if method == "POST" else None, headers=self.headers)


def stranger(who):
    return None if who == "anonymous" else UserFactory(admin=who == "an admin")


def pointing_at(things):
    """Fields that would make a request do something, and that name the objects outside its path."""
    ids = {kind: str(thing.pk) for kind, thing in things.items() if hasattr(thing, "pk")}
    return {
        **ids,
        **{f"{kind}_id": pk for kind, pk in ids.items()},
        "ids": [things["delivery"].pk, things["notification"].pk],
        "current": ids["session"],
        "rules": [{"id": things["rule"].pk, "action": "ignore"}],
        "action": "skip",
        "attempt": 1,
        "confirm": True,
        "content": "Hello",
        "decision": "allow",
        "name": "taken",
        "token_ref": "taken",
    }


def rows():
    """All that is stored. This runs thousands of times, which the ORM would make slow."""
    found = {}
    with connection.cursor() as cursor:
        for model in chain(*(apps.get_app_config(name).get_models() for name in APPS)):
            cursor.execute(f"SELECT * FROM {model._meta.db_table}")
            names = [column[0] for column in cursor.description]
            for row in (dict(zip(names, values, strict=True)) for values in cursor.fetchall()):
                found[model.__name__, model._meta.pk.to_python(row[model._meta.pk.column])] = row
    return found


@pytest.fixture
def things(db, model, settings):
    with furnished(model, settings) as things:
        yield things


def test_the_owner_finds_an_object_at_every_route_with_an_id(things):
    """Otherwise a stranger's 404 would prove nothing."""
    owner = Visitor(things["user"])

    def finds(method, route):
        with undone():
            return owner.ask(method, route.path(things), {}).status_code not in (404, 405)

    with_ids = [route for route in routes() if route.has_id]
    assert with_ids
    assert [r for r in with_ids if not any(finds(method, r) for method in METHODS)] == []


def all_of(response):
    """Its headers and its body, and what that holds if it is a ZIP."""
    body = response.getvalue()
    if response.get("Content-Type") == "application/zip":
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            body += b"".join(map(archive.read, archive.namelist()))
    return response.serialize_headers() + body


def breaches_by(who, things, among):
    owned = rows()
    visitor, pointers = Visitor(stranger(who)), pointing_at(things)
    before = rows()

    def breaches(method, route, fields):
        statements = set()

        def note(execute, sql, *args):
            statements.add(sql.split()[0])
            return execute(sql, *args)

        with undone(), connection.execute_wrapper(note):
            response = visitor.ask(method, route.path(things), fields)
            after = before if statements <= {"SELECT"} else rows()
        if MARK in str(all_of(response)).lower():
            yield "shows the owner's text"
        yield from (f"changes {key}" for key, row in owned.items() if after.get(key) != row)
        for key in after.keys() - before.keys():
            is_theirs = after[key].get("user_id") == things["user"].pk
            is_theirs |= after[key].get("workspace_id") == things["user"].workspace.pk
            if is_theirs or MARK in str(after[key]):
                yield f"adds {key}"
        to_login = response.get("Location", "").startswith("/app/login")
        if who == "anonymous":
            if not (route.pattern in PUBLIC or to_login or response.status_code in (401, 403, 405)):
                yield f"answers {response.status_code} with no login"
        elif to_login and route.pattern not in PUBLIC:
            yield "has signed the visitor out, and so was not tried"
        elif route.has_id and response.status_code not in (404, 405):
            yield f"answers {response.status_code}"

    return [
        f"{method} {route.pattern} {breach}"
        for route in among
        for method in METHODS
        for fields in ([pointers] if route.has_id else [{}, pointers])
        for breach in breaches(method, route, fields)
    ]


@pytest.mark.parametrize("who", STRANGERS)
def test_a_stranger_reads_and_changes_nothing_at_any_route(things, who):
    assert breaches_by(who, things, routes()) == []


def test_a_route_that_forgot_its_owner_would_be_caught(things, monkeypatch):
    monkeypatch.setattr(targets, "owned_by", lambda user: Target.objects.all())
    found = breaches_by("another user", things, [Route("/synapse-targets/<pk>")])
    assert "GET /synapse-targets/<pk> shows the owner's text" in found
    assert f"PATCH /synapse-targets/<pk> changes {('Target', things['target'].pk)}" in found


def test_a_route_with_an_unknown_kind_of_id_is_not_passed_over():
    with pytest.raises(AssertionError, match="what the id in /widgets/<int:pk> stands for"):
        Route("/widgets/<int:pk>").path({})


def socket_of(user, path):
    headers = [(b"host", b"localhost"), (b"origin", b"http://localhost")]
    if user:
        headers.append((b"authorization", f"Bearer {accounts.create_token(user=user)}".encode()))
    return lambda: WebsocketCommunicator(application, path, headers)


@async_to_sync
async def is_admitted(dial):
    socket = dial()
    admitted, _ = await socket.connect(timeout=60)
    await socket.disconnect(timeout=60)
    return admitted


def test_these_are_all_the_sockets():
    patterns = {str(route.pattern) for route in consumers.routes}
    assert patterns == {"ws/user", "ws/sessions/<uuid:pk>", ""}


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("who", STRANGERS)
def test_a_stranger_cannot_open_a_sessions_socket(user, who):
    path = f"/ws/sessions/{SessionFactory(workspace=user.workspace).pk}"
    assert is_admitted(socket_of(user, path))
    assert not is_admitted(socket_of(stranger(who), path))


@pytest.mark.django_db(transaction=True)
def test_the_user_socket_needs_a_login():
    assert not is_admitted(socket_of(None, "/ws/user"))


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("who", STRANGERS[:2])
def test_the_user_socket_carries_nothing_of_another_account(user, who):
    listener, session = stranger(who), SessionFactory(workspace=user.workspace)
    dial = socket_of(listener, "/ws/user")

    def happen():
        chat.send(session=session, content=MARK)
        inbox.create(workspace_id=user.workspace.pk, message=MARK)
        inbox.create(workspace_id=listener.workspace.pk, message="Yours")

    async def listen():
        socket = dial()
        await socket.connect(timeout=60)
        frames = [await socket.receive_json_from(timeout=60)]
        await database_sync_to_async(happen)()
        while frames[-1]["type"] != "notification":
            frames.append(await socket.receive_json_from(timeout=60))
        await socket.disconnect(timeout=60)
        return frames

    frames = async_to_sync(listen)()
    assert (frames[-1]["message"], frames[-1]["unread"]) == ("Yours", 1)
    assert str(session.pk) not in str(frames)
