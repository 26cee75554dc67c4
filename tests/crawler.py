"""Finds every page and form of an account by itself, and fills them in as a browser would."""

import uuid
from copy import deepcopy
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from bs4 import BeautifulSoup
from django.test import Client

from sessions_app.connections import connections
from tests.belongings import MARK
from tests.factories import TargetFactory, UserFactory
from tests.test_isolation import routes

CONTROLS = "input[name], select[name], textarea[name]"


class Browser:
    """Every request starts from the same cookies, so signing out in one does not end the next."""

    def __init__(self, user):
        self.client = Client()
        self.client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
        self.cookies = self.client.cookies

    def ask(self, method, url, fields=None, **headers):
        self.client.cookies = deepcopy(self.cookies)
        return getattr(self.client, method)(url, fields, headers=headers)

    def open(self, url, *, as_fragment=False):
        response = self.ask("get", url, **({"HX-Request": "true"} if as_fragment else {}))
        return Page(url, as_fragment, response)

    def send(self, request):
        headers = {"HX-Request": "true", "X-Submission": request.id} if request.by_htmx else {}
        return self.ask("post", request.url, request.fields | {"submission": request.id}, **headers)


@dataclass
class Request:
    """One press of a button. Sending it again is what a double click or a reload does."""

    url: str
    fields: dict
    by_htmx: bool
    id: str


class Page:
    def __init__(self, url, is_fragment, response):
        self.url, self.is_fragment, self.response = url, is_fragment, response
        is_html = response.status_code == 200 and "html" in response.get("Content-Type", "")
        self.html = BeautifulSoup(response.text if is_html else "", "html.parser")

    @property
    def is_screen(self):
        return self.html.body is not None

    def forms(self):
        """A button that posts by itself counts as a form."""
        found = self.html.select("form[method=post], form[hx-post], button[hx-post]")
        return [Form(self, element) for element in found]

    def links(self):
        for link in self.html.select("a[href]"):
            yield urljoin(self.url, link["href"].partition("#")[0]), False
        for part in self.html.select("[hx-get]"):
            yield urljoin(self.url, part["hx-get"]), True
        if "Location" in self.response:
            yield self.response["Location"].partition("#")[0], False


class Form:
    def __init__(self, page, element):
        self.page, self.element = page, element
        self.action = urljoin(page.url, element.get("hx-post") or element.get("action", ""))
        self.controls = [
            control
            for control in self._parts(CONTROLS)
            if control.get("type") != "submit" and not control.has_attr("disabled")
        ]
        self.buttons = self._parts("button:not([type=button]), input[type=submit]") or [element]

    def _parts(self, selector):
        name = self.element.get("id")
        outside = self.page.html.select(f":is({selector})[form='{name}']") if name else []
        return self.element.select(selector) + outside

    @property
    def values(self):
        values = {control["name"]: [] for control in self.controls}
        for control in self.controls:
            values[control["name"]] += _sent_by(control)
        return values

    def press(self, button=None, **typed):
        button = button or self.buttons[0]
        fields = self.values | typed
        if button.get("name"):
            fields[button["name"]] = [button.get("value", "")]
        url = urljoin(self.page.url, button.get("formaction", self.action))
        return Request(url, fields, self.element.has_attr("hx-post"), uuid.uuid4().hex)

    def edits(self):
        """For each field that a person can change, up to two values that it does not have."""
        edits = {}
        for control in self.controls:
            name = control["name"]
            others = [v for v in _candidates(control, self.values[name]) if v != self.values[name]]
            if others:
                edits[name] = (edits.get(name, []) + others)[:2]
        return edits

    def blanks_filled(self):
        required = {control["name"] for control in self.controls if control.has_attr("required")}
        blank = {name for name in required if not any(self.values[name])}
        return {name: values[0] for name, values in self.edits().items() if name in blank}


def _sent_by(control):
    if control.name == "textarea":
        return [control.text.removeprefix("\n").replace("\n", "\r\n")]
    if control.name == "select":
        first = [] if control.has_attr("multiple") else control.select("option")[:1]
        return [option.get("value", "") for option in control.select("[selected]") or first]
    if control.get("type") in ("checkbox", "radio"):
        return [control.get("value", "on")] if control.has_attr("checked") else []
    return [control.get("value", "")]


def _candidates(control, current):
    value = control.get("value", "on")
    match control.get("type", control.name):
        case "hidden":
            return []
        case "checkbox":
            return [sorted({*current} ^ {value})]
        case "radio":
            return [[value]]
        case "select":
            return [[each["value"]] for each in control.select("option[value]:not([disabled])")]
        case "number":
            return [[str(int(float(current[0] or 1)) + step)] for step in (1, 2)]
        case "email":
            return [["first@example.com"], ["second@example.com"]]
    return [["first_edit"], ["second_edit"]]


def furnish_further(things):
    """Kinds of object whose pages have forms of their own."""
    user = things["user"]
    config = {"url": "https://mcp.example.com/mcp", "safe_tools": ["add"]}
    connections.create(workspace=user.workspace, kind="mcp_http", name="tools", config=config)
    TargetFactory(workspace=user.workspace, token_ref=f"{MARK}-hmac", scheme="hmac")
    UserFactory(username="colleague")


def app_routes():
    return [route for route in routes() if route.pattern.startswith("/app/")]


def crawl(browser, things, *, under, prefix=""):
    """Every page and fragment that a route names or a link leads to, once for each path."""
    waiting = [(prefix + route.path(things), False) for route in app_routes()] + [
        ("/admin/", False)
    ]
    pages = {}
    while waiting:
        url, as_fragment = waiting.pop(0)
        key = (urlsplit(url).path, as_fragment)
        if url.startswith(under) and key not in pages:
            pages[key] = page = browser.open(url, as_fragment=as_fragment)
            waiting += page.links()
    return list(pages.values())
