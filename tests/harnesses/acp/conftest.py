import contextlib

import pytest

from tests.harnesses.puppet import Puppet
from tests.harnesses.rigs.all import RIGS
from tests.support.stack import Stack

SLOW_AGENTS = ("hermes", "dsh", "opencode", "gemini", "codex")


@pytest.fixture(params=["mm", *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_AGENTS)])
def real(request, bare_stack, model):
    """The rig of each real agent, on a stack of its own."""
    rig = RIGS[request.param](bare_stack, model)
    bare_stack.start()
    return rig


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
