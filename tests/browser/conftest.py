import contextlib

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.workspace import Workspace
from tests.support import chromium, fake_agent
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def browser():
    """Playwright holds an event loop in this thread, so it must end before any async test runs."""
    with sync_playwright() as playwright, contextlib.closing(chromium.launch(playwright)) as browser:
        yield browser


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    """One hub and node for a file's tests, with the fake agent installed as "fake"."""
    stack = Stack(tmp_path_factory.mktemp("browser").resolve())
    stack.env["TRUSS_ALLOWED_HOSTS"] = chromium.PLAIN_HOST
    with contextlib.closing(stack):
        fake_agent.install(stack.start().api)
        yield stack


@pytest.fixture
def open_workspace(browser):
    """Makes signed-in Workspaces. Ask for it after the stack. A console error in any fails the test."""
    opened = []

    def open_workspace(stack, **options):
        opened.append(Workspace(browser, stack, **options))
        return opened[-1]

    yield open_workspace
    errors = [error for workspace in opened for error in workspace.unexpected_errors()]
    for workspace in opened:
        workspace.context.close()
    assert not errors, "\n".join(errors)


@pytest.fixture
def ui(shared_stack, open_workspace):
    """An operator's browser on the shared stack."""
    return open_workspace(shared_stack)
