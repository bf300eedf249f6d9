import contextlib

import pytest

from tests.server.played_node import PlayedNode
from tests.support import fake_agent
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def shared_stack(tmp_path_factory):
    """A hub and a real node with the harness "fake", for tests that leave both running."""
    with contextlib.closing(Stack(tmp_path_factory.mktemp("server").resolve())) as stack:
        fake_agent.install(stack.start().api)
        yield stack


@pytest.fixture
def api(shared_stack):
    return shared_stack.api


@pytest.fixture
def new_session(api, tmp_path):
    """Makes sessions on the fake agent, in a project of this test's own."""
    made = []

    def new_session(**fields):
        made.append(api.CreateSession(**{"harness": "fake", "folder": str(tmp_path), **fields}).session)
        return made[-1]

    yield new_session
    for session in api.ListSessions(project_id=made[0].project_id).sessions if made else ():
        api.CloseSession(session_id=session.id)


@pytest.fixture
def node(bare_stack):
    """A hub whose node is played by the test."""
    bare_stack.start_hub()
    with contextlib.closing(PlayedNode(bare_stack)) as played:
        yield played.link()
