import contextlib
import functools

import pytest

from tests.harnesses.rigs.mm import MmRig
from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.scripted_model import ScriptedModel
from tests.support.stack import Stack
from tests.support.worktrees import WorktreeChat


@pytest.fixture(scope="package")
def mm(tmp_path_factory):
    """Its stack's agents may write only what users' may."""
    stack = Stack(tmp_path_factory.mktemp("opinions").resolve(), strict=True)
    with ScriptedModel() as model, contextlib.closing(stack):
        rig = MmRig(stack, model)
        fake_agent.install(stack.start().api)
        yield rig


@pytest.fixture
def shared_stack(mm):
    return mm.stack


@pytest.fixture
def api(shared_stack):
    yield shared_stack.api
    for chat in shared_stack.api.ListSessions(page_size=1000).sessions:
        shared_stack.api.UpdateSession(session_id=chat.id, archived=True)
    print(shared_stack.output()[-4000:])


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


@pytest.fixture
def start(api, shared_stack, project):
    return functools.partial(WorktreeChat.start, shared_stack, project)
