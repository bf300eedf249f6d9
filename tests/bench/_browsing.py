"""Chromium for a bench."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.browser.workspace import Workspace
from tests.support import chromium


@contextlib.contextmanager
def workspace(stack):
    with sync_playwright() as playwright, contextlib.closing(chromium.launch(playwright)) as browser:
        ui = Workspace(browser, stack)
        yield ui
        assert not ui.unexpected_errors(), ui.unexpected_errors()
