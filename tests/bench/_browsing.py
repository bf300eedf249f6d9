"""Chromium for a bench."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.browser.workspace import Workspace
from tests.support import chromium

# Clicks a link, and gives the milliseconds until the frame after the one that first has an element like this.
OPEN = """async (link, selector) => {
    const start = performance.now();
    link.click();
    while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


@contextlib.contextmanager
def workspace(stack):
    with sync_playwright() as playwright, contextlib.closing(chromium.launch(playwright)) as browser:
        ui = Workspace(browser, stack)
        yield ui
        assert not ui.unexpected_errors(), ui.unexpected_errors()
