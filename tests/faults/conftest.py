import contextlib

import pytest

from tests.faults.chat import FakeChat
from tests.support.stack import Stack
from truss_api.errors import TrussError


@pytest.fixture(scope="session")
def shared_stack(tmp_path_factory):
    """For tests that harm only their own sessions."""
    stack = Stack(tmp_path_factory.mktemp("faults").resolve())
    stack.env |= {"CLAUDECODE": "1", "ANTHROPIC_API_KEY": "dummy", "TRUSS_TOKEN": "the-operator's", "WORK_KEY": "w0rk"}
    with contextlib.closing(stack):
        yield stack.start()


@pytest.fixture
def open_chat():
    """Makes FakeChats. Ask for it after the stack, so that they are closed first."""
    chats = []

    def open_chat(*args, **fields):
        chats.append(FakeChat(*args, **fields))
        return chats[-1]

    yield open_chat
    for chat in chats:
        chat.watcher.close()
        with contextlib.suppress(TrussError):  # its hub may be gone
            chat.api.CloseSession(session_id=chat.id, timeout=2)


@pytest.fixture
def chat(shared_stack, open_chat):
    return open_chat(shared_stack)
