import contextlib
import functools

import pytest

from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.origin import Origin
from tests.support.stack import Stack
from tests.support.worktrees import WorktreeChat


@pytest.fixture(scope="package")
def shared_stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("work").resolve())) as stack:
        fake_agent.install(stack.start().api)
        yield stack


@pytest.fixture
def api(shared_stack):
    """It closes each test's chats afterwards."""
    api = shared_stack.api
    before = {chat.id for chat in api.ListSessions(page_size=1000).sessions}
    yield api
    for chat in api.ListSessions(page_size=1000).sessions:
        if chat.id not in before:
            api.CloseSession(session_id=chat.id)
    print(shared_stack.output()[-4000:])


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


@pytest.fixture
def start(api, shared_stack, project):
    """Starts a chat in a worktree, whose agent takes the steps that it is given."""
    return functools.partial(WorktreeChat.start, shared_stack, project)


@pytest.fixture
def origin(project, tmp_path):
    return Origin(project, tmp_path)
