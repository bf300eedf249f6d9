import contextlib
import functools

import pytest

from tests.rewinds.chat import Chat
from tests.server.played_node import PlayedNode
from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def shared_stack(tmp_path_factory):
    """`fake` and `stubborn` can cut their histories, and `plain` cannot."""
    with contextlib.closing(Stack(tmp_path_factory.mktemp("rewinds").resolve())) as stack:
        (chats := stack.root / "chats").mkdir()
        fake_agent.install(stack.start().api, "fake", "--chats", str(chats))
        fake_agent.install(stack.api, "stubborn", "--chats", str(chats), "--stubborn")
        fake_agent.install(stack.api, "plain")
        yield stack
        assert "Traceback" not in stack.output(), stack.output()


@pytest.fixture
def stack(shared_stack):
    """It closes each test's chats afterwards."""
    before = {chat.id for chat in shared_stack.api.ListSessions(page_size=1000).sessions}
    yield shared_stack
    for chat in shared_stack.api.ListSessions(page_size=1000).sessions:
        if chat.id not in before:
            shared_stack.api.CloseSession(session_id=chat.id)
    print(shared_stack.output()[-4000:])


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


@pytest.fixture
def start(stack, project):
    """Starts a chat in the checkout, and runs the prompts that it is given."""
    return functools.partial(Chat.start, stack, project.root)


@pytest.fixture
def node(bare_stack):
    bare_stack.start_hub()
    with contextlib.closing(PlayedNode(bare_stack)) as played:
        yield played.link()
