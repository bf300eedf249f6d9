import contextlib

import pytest

from tests.clients.driver import Driver
from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.stack import Stack
from tests.support.tool_user import ToolUser


@pytest.fixture(scope="package")
def shared_stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("inbox").resolve())) as stack:
        fake_agent.install(stack.start().api)
        ToolUser.install(stack.api)
        yield stack


@pytest.fixture
def api(shared_stack):
    yield shared_stack.api
    for session in shared_stack.api.ListSessions().sessions:
        shared_stack.api.DeleteSession(session_id=session.id)
    print(shared_stack.output()[-4000:])


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


@pytest.fixture
def new_agent(api, shared_stack, project):
    return lambda folder=project.root, **fields: ToolUser(shared_stack, folder, **fields)


@pytest.fixture
def agent(new_agent):
    return new_agent()


@pytest.fixture
def cli(api, shared_stack, project):
    with Driver(shared_stack, project.path) as driver:
        yield driver
