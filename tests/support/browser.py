"""The system's Chromium under Playwright. A page fails its test if it logs an error or reaches for the network."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import missing

LAPTOP, PHONE = {"width": 1366, "height": 860}, {"width": 390, "height": 844}
PATIENCE_MS = 30_000


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def watched_page(browser, *, strict=True, **options):
    """Without `strict`, errors are ignored, as for a page that is not ours."""
    problems = []

    def note_request(request):
        if not request.url.startswith(("data:", "file:", "blob:")) and urlsplit(request.url).hostname != "127.0.0.1":
            problems.append(f"asked for {request.url}")

    def note_message(message):
        # The browser also logs each refusal by the server, and those have tests of their own.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            problems.append(message.text)

    with browser.new_context(**{"viewport": LAPTOP} | options) as context:
        page = context.new_page()
        page.on("request", note_request)
        page.on("console", note_message)
        page.on("pageerror", lambda error: problems.append(error.stack))
        yield page
    assert not (strict and problems), problems


def settle(page):
    """Wait until the dashboard has drawn what its address names."""
    page.locator("body:not([aria-busy]) main > *").first.wait_for(state="attached")
    return page


def card(page, title):
    """The card of this title, in the side pane if that is open."""
    section = f'section[aria-label="{title}"]'
    return settle(page).locator(f"dialog[open] {section}, body:not(:has(dialog[open])) {section}")


def drawn(within):
    """What the first chart in this part of the page draws: each dataset's label, dashes and numbers."""
    return within.locator("canvas").first.evaluate(
        """canvas => Chart.getChart(canvas).data.datasets.map(set => ({
            label: set.label ?? set.line?.label ?? set.band?.label ?? set.layer?.label,
            dashes: set.borderDash,
            x: set.data.map(point => point?.x),
            y: set.data.map(point => point && typeof point === "object" ? point.y : point),
        }))"""
    )
