"""Every screen of the app, found by following links: axe-core, a phone's width and the keyboard."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.staticfiles import finders
from django.urls import resolve

from tests.belongings import furnished
from tests.browser.conftest import chromium
from tests.crawler import Browser, Page, crawl, furnish_further

pytestmark = pytest.mark.once

ORIGIN = "https://navi.test"
PHONE, DESK = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
RUN_AXE = """async () => (await axe.run({resultTypes: ["violations"]})).violations.flatMap(
  ({id, nodes}) =>
    nodes.map(({target, failureSummary}) => `${id} at ${target}: ${failureSummary}`))"""
SHOWS_AN_UNSTYLED_CALL = """() => [...document.querySelectorAll(".arguments, .approval-actions")]
  .some((part) => getComputedStyle(part).display === "block")"""
FOCUS_EACH_CONTROL = """() => {
  const looks = (element) => [element, element.parentElement, element.closest("li, tr, label")]
    .flatMap((part) => part ? [getComputedStyle(part), getComputedStyle(part, "::after")] : [])
    .map(({outlineStyle, boxShadow, borderColor}) => [outlineStyle, boxShadow, borderColor]).join();
  const faults = [];
  const controls = "a[href], button, input, select, textarea, summary";
  for (const control of document.querySelectorAll(controls)) {
    if (control.disabled || !control.checkVisibility({visibilityProperty: true})) continue;
    const name = control.outerHTML.slice(0, 90);
    document.activeElement.blur();
    const resting = looks(control);
    control.focus({focusVisible: true});
    document.getAnimations().filter((each) => each instanceof CSSTransition)
      .forEach((each) => each.finish());
    const {x, y, width, height} = control.getClientRects()[0];
    const onTop = document.elementFromPoint(x + width / 2, Math.min(y + height / 2, y + 20));
    if (control.tabIndex < 0 || document.activeElement !== control)
      faults.push(`Tab skips ${name}`);
    else if (looks(control) === resting) faults.push(`focus does not show on ${name}`);
    else if (!onTop || (onTop.closest(".rail") && !control.closest(".rail, .skip-link"))) {
      faults.push(`focus is out of sight on ${name}`);
    }
  }
  return faults;
}"""


@pytest.fixture
def pages(db, client, model, settings):
    with furnished(model, settings) as things:
        furnish_further(things)
        found = crawl(Browser(things["user"]), things, under="/app/")
        return [*found, Page("/app/login", False, client.get("/app/login"))]


def distinct_screens(pages):
    """Pages of one route that are made of the same parts are one screen."""
    screens = {}
    for page in (page for page in pages if page.is_screen and not page.is_fragment):
        parts = {(tag.name, *tag.get_attribute_list("class")) for tag in page.html.select("*")}
        screens.setdefault((resolve(urlsplit(page.url).path).route, frozenset(parts)), page)
    return list(screens.values())


@pytest.fixture
def tab(pages):
    """Shows the pages as they were crawled. No worker moves them on, so each run sees the same."""
    answers = {(page.url, page.is_fragment): page.response for page in pages if page.html.contents}

    def answer(route):
        url = route.request.url.removeprefix(ORIGIN)
        if url.startswith("/static/"):
            route.fulfill(path=finders.find(url.removeprefix("/static/")))
        elif response := answers.get((url, "hx-request" in route.request.headers)):
            route.fulfill(body=response.content, headers=dict(response.headers))
        else:
            route.fulfill(status=204)

    # Started after the crawl, since events cannot be worked on beside Playwright's event loop.
    with chromium() as browser:
        context = browser.new_context(base_url=ORIGIN, reduced_motion="reduce")
        context.route("**", answer)
        context.route_web_socket("**", lambda socket: None)
        context.add_init_script(Axe().axe_script)
        yield context.new_page()


def faults_on(tab, url):
    for size, theme in ((PHONE, "light"), (DESK, "dark")):
        tab.set_viewport_size(size)
        tab.emulate_media(color_scheme=theme)
        if size is PHONE:
            tab.goto(url)
        if folder := os.environ.get("NAVI_TEST_SCREENSHOTS"):
            name = f"{urlsplit(url).path.replace('/', '_')}-{theme}.png"
            tab.screenshot(path=Path(folder) / name, full_page=True)
        if tab.evaluate("document.documentElement.scrollWidth") > size["width"]:
            yield "scrolls sideways"
        if tab.evaluate(SHOWS_AN_UNSTYLED_CALL):
            yield "shows a tool call without its styles"
        tab.evaluate("scrollTo(0, 0)")
        yield from tab.evaluate(RUN_AXE)
        yield from tab.evaluate(FOCUS_EACH_CONTROL)


def test_every_screen_passes_axe_fits_a_phone_and_shows_the_focus(tab, pages):
    urls = [page.url for page in distinct_screens(pages)]
    assert {"/app/approvals", "/app/settings/rules/new", "/app/login"} <= {*urls}
    faults = [f"{url}: {fault}" for url in urls for fault in faults_on(tab, url)]
    assert not faults, "\n".join(faults)
