import contextlib
import functools

import pytest

from tests.support import fake_agent
from tests.support.cards import Card, new_project
from tests.support.stack import Stack
from truss_api.v1.task_pb2 import TASK_STATE_COMPLETE


@pytest.fixture(scope="package")
def shared_stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("board").resolve())) as stack:
        fake_agent.install(stack.start().api)
        yield stack


@pytest.fixture
def api(shared_stack):
    """It takes each test's cards off the board afterwards, and sets the limits back."""
    api = shared_stack.api
    limits = api.GetBoard().board.limits
    yield api
    for task in sorted(api.ListTasks().tasks, key=lambda task: -task.create_time.ToNanoseconds()):
        if not task.race_id or task.state == TASK_STATE_COMPLETE:
            api.DeleteTask(task_id=task.id)
    api.SetBoardLimits(limits=limits)
    print(shared_stack.output()[-4000:])


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


@pytest.fixture
def add(api, shared_stack, project):
    """Makes a card whose agent takes the steps that it is given."""
    return functools.partial(Card.add, shared_stack, project)
