import contextlib

import pytest

from tests.harnesses.puppet import Puppet
from tests.support.stack import Stack


@pytest.fixture(scope="session")
def puppet_stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("puppets").resolve())) as stack:
        yield stack.start()


@pytest.fixture
def unregistered(puppet_stack):
    with contextlib.closing(Puppet(puppet_stack)) as puppet:
        yield puppet
    print(puppet_stack.output())


@pytest.fixture
def agent(unregistered):
    unregistered.register()
    return unregistered
