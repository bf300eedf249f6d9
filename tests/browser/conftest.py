import contextlib

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.chat import ChatPage
from tests.browser.shop import Shop
from tests.browser.workspace import Workspace
from tests.harnesses.rigs.mm import MmRig
from tests.server.played_node import PlayedNode
from tests.support import chromium, fake_agent
from tests.support.checkout import Checkout
from tests.support.scripted_model import ScriptedModel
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
    stack.env["SHELL"] = str(stack.bin / "bash")
    (stack.user_home / ".bash_profile").write_text(f"PS1='ready$ '; PATH={stack.bin}")
    (stack.user_home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    with contextlib.closing(stack):
        fake_agent.install(stack.start().api)
        yield stack


@pytest.fixture(scope="module")
def shared_mm(tmp_path_factory):
    """The rig of mm on one hub, node and scripted model for a file's tests."""
    stack = Stack(tmp_path_factory.mktemp("mm").resolve())
    with ScriptedModel() as model, contextlib.closing(stack):
        rig = MmRig(stack, model)
        stack.start()
        yield rig


@pytest.fixture
def shop(shared_mm, tmp_path):
    shop = Shop(shared_mm, tmp_path.resolve())
    yield shop
    shop.close()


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


@pytest.fixture
def project(tmp_path):
    return Checkout(tmp_path / "shop").init({"README.md": "# Shop\n", "src/cart.py": "def total():\n    return 1\n"})


@pytest.fixture
def edit(ui, project):
    """Opens a file of `project`, and gives the editor."""
    return lambda path: ui.open("editor", host=ui.stack.api.ListHosts().hosts[0].id, root=project.root, path=path)


@pytest.fixture
def chat(ui, project):
    """An open chat on the fake agent, in `project`."""
    chat = ChatPage.on_fake_agent(ui, project.root)
    # Shortcuts act on the chat only once the list of chats has it.
    expect(ui.page.locator(f".sidebar a[href*='{chat.id}']").first).to_be_attached()
    expect(chat.field).to_be_visible()
    yield chat
    ui.stack.api.DeleteSession(session_id=chat.id)


@pytest.fixture
def node(bare_stack):
    """A hub of the test's own, whose node the test plays."""
    bare_stack.start_hub()
    with contextlib.closing(PlayedNode(bare_stack)) as played:
        yield played.link()
