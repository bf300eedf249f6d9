import contextlib

import pytest

from tests.support import fake_agent
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def shared_stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("blame").resolve())) as stack:
        fake_agent.install(stack.start().api)
        yield stack


@pytest.fixture
def hub(shared_stack):
    yield shared_stack
    print(shared_stack.output()[-4000:])
