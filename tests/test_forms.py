"""No form, in the app or in admin, acts twice or lets an old copy of itself overwrite newer data.

Nor does one change the set-up without an entry in the audit trail: see tests/trail.py.

The forms are found by following links from every route, so a new one is tried with no change here.
Give a new model an object in tests/belongings.py. design-system.md, under "Forms", says more.
"""

from urllib.parse import urlsplit

import pytest
from django.urls import resolve

from sessions_app.models.accounts import Submission
from sessions_app.pages import editing, middleware
from tests import trail
from tests.belongings import furnished, undone
from tests.crawler import Browser, Request, app_routes, crawl, furnish_further
from tests.test_isolation import pointing_at, rows

pytestmark = pytest.mark.once

LAST_EDIT_WINS = {
    "session-rename": "Its one field follows the session live, so it is never typed over unseen.",
}


@pytest.fixture
def things(db, model, settings):
    with furnished(model, settings) as things:
        furnish_further(things)
        yield things


@pytest.fixture
def browser(things):
    return Browser(things["user"])


def stored():
    return {key: row for key, row in rows().items() if key[0] != Submission.__name__}


def route_of(url):
    return resolve(urlsplit(url).path)


def distinct_forms(pages):
    """Forms with the same route, fields and buttons are one form, shown for several objects."""
    forms = {}
    for form in (form for page in pages for form in page.forms()):
        presses = [form.press(button) for button in form.buttons]
        shape = tuple((route_of(press.url).route, *press.fields) for press in presses)
        forms.setdefault(shape, form)
    return list(forms.values())


def faults_of_repeating(browser, first, from_another_tab):
    with undone():
        before = stored()
        browser.send(first)
        after = stored()
        for model in trail.unrecorded(before, after):
            yield f"{first.url} changes a {model} with no entry in the audit trail"
        repeat = browser.send(first)
        if stored() != after:
            yield f"{first.url} acts again when it is sent twice"
        late = browser.send(from_another_tab)
        if after != before and stored() == before:
            yield f"{first.url} is undone by the same button in an old tab"
        if max(repeat.status_code, late.status_code) >= 500:
            yield f"{first.url} fails when it is sent again"


def faults_of_an_old_copy(browser, form):
    def shown(name):
        page = browser.open(form.page.url, as_fragment=form.page.is_fragment)
        same = (each for each in page.forms() if each.action == form.action)
        return next((each.values[name] for each in same if name in each.values), None)

    before = stored()
    for name, (newer, *rivals) in form.edits().items():
        with undone():
            browser.send(form.press(**{name: newer}))
            for model in trail.unrecorded(before, stored()):
                yield f"{form.action} changes a {model}'s {name} with no entry in the audit trail"
            if shown(name) != newer:
                continue  # The form makes something new, or it refuses this value.
            browser.send(form.press())
            if shown(name) != newer:
                yield f"{form.action} writes back {name}, which nobody touched"
            elif rivals and route_of(form.action).url_name not in LAST_EDIT_WINS:
                answer = browser.send(form.press(**{name: rivals[0]}))
                if shown(name) == rivals[0]:
                    yield f"{form.action} overwrites a newer {name} with no conflict"
                elif shown(name) == newer and rivals[0] and rivals[0][0] not in answer.text:
                    yield f"{form.action} loses the {name} that was typed"


def faults_of(browser, form):
    typed = form.blanks_filled()
    for button in form.buttons:
        presses = [form.press(button, **typed) for _ in range(2)]
        yield from faults_of_repeating(browser, *presses)
    yield from faults_of_an_old_copy(browser, form)


def test_every_form_can_be_sent_twice_and_from_an_old_copy(browser, things):
    pages = crawl(browser, things, under=("/app/", "/admin/"))
    forms = distinct_forms(pages)
    faults = [fault for form in forms for fault in faults_of(browser, form)]

    # Some buttons show only in a state that this account is not in. Their routes are asked
    # directly.
    reached = {route_of(form.press(button).url).route for form in forms for button in form.buttons}
    fields = pointing_at(things) | {"csrfmiddlewaretoken": "of-one-page"}
    for url in (route.path(things) for route in app_routes()):
        if route_of(url).route not in reached:
            presses = [Request(url, fields, False, tab) for tab in ("one", "another")]
            faults += faults_of_repeating(browser, *presses)

    assert not faults, "\n".join(faults)
    assert {"app/settings", "app/approvals/<int:pk>", "admin/synapse_app/target/add/"} <= reached
    assert [page.url for page in pages if "HX-Request" not in page.response["Vary"]] == []


def test_a_form_without_the_protection_would_be_caught(browser, monkeypatch):
    monkeypatch.setattr(middleware, "_digest", lambda request: None)
    monkeypatch.setattr(editing.EditForm, "_merge", lambda form: [])
    pages = [browser.open("/app/settings"), browser.open("/app/settings/rules/new")]
    faults = [fault for form in distinct_forms(pages) for fault in faults_of(browser, form)]
    assert "/app/settings/rules/new acts again when it is sent twice" in faults
    assert "/app/settings writes back reactions_enabled, which nobody touched" in faults
