import pytest

from tests.clients.driver import Driver
from tests.support import fake_agent
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def shared_stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("clients").resolve())
    try:
        fake_agent.install(stack.start().api)
        yield stack
    finally:
        stack.close()


@pytest.fixture
def cli(shared_stack, tmp_path):
    """`trussctl` in a folder of its own, on a hub and node that other tests share: leave them running."""
    with Driver(shared_stack, tmp_path.resolve()) as driver:
        yield driver


@pytest.fixture
def own_cli(bare_stack):
    """`trussctl` on a home where nothing runs yet."""
    with Driver(bare_stack, bare_stack.project) as driver:
        yield driver
