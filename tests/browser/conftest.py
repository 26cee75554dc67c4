import os
import shutil
from contextlib import contextmanager

import pytest
from django.test import Client
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# The address bar's pop-ups take a second of CPU for each window. This list replaces Playwright's
# own, so it repeats those of its features that use the network or delay input.
FEATURES_OFF = [
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup"),
    *("AimEnabled", "HttpsUpgrades", "MediaRouter", "NetworkTimeServiceQuerying"),
    *("OptimizationHints", "PaintHolding", "PreconnectToSearch"),
]
# htmx logs these when a newer request replaces one under way. A failed one also logs `sendError`.
REPLACED = ("htmx:afterRequest", "htmx:sendAbort")


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on PATH")
    # Playwright's event loop makes Django take these plain tests for asynchronous code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        expect.set_options(timeout=30_000)
        switches = [*QUIET, f"--disable-features={','.join(FEATURES_OFF)}"]
        yield playwright.chromium.launch(executable_path=path, args=switches)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, live):
    """A page of the live server. The test fails if its console shows an error."""
    context = browser.new_context(base_url=live.url)
    page = context.new_page()
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    yield page
    context.close()
    assert [error for error in page.errors if not error.startswith(REPLACED)] == []


@pytest.fixture
def sign_in(page, live):
    def sign_in(user):
        client = Client()
        client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
        cookie = {"name": "sessionid", "value": client.cookies["sessionid"].value}
        page.context.add_cookies([cookie | {"url": live.url}])

    return sign_in
