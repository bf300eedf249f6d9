import signal

import pytest
from hypothesis import settings

from tests.support.scripted_model import ScriptedModel
from tests.support.stack import Stack

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell has its background jobs ignore Ctrl-C, and so would every program that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps a file's tests on one worker, so that what they share starts once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))


@pytest.fixture(scope="session", autouse=True)
def _writable_scratch(tmp_path_factory):
    Stack.scratch = tmp_path_factory.getbasetemp().resolve()


@pytest.fixture
def bare_stack(tmp_path):
    """A scratch home with nothing running yet."""
    stack = Stack(tmp_path.resolve())
    yield stack
    stack.close()
    print(stack.output())


@pytest.fixture
def stack(bare_stack):
    """A hub with its node linked."""
    return bare_stack.start()


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server
