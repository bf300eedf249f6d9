import contextlib

import pytest

from tests.harnesses.rigs.mm import MmRig
from tests.mm.client import Client


@pytest.fixture
def home(bare_stack, model):
    """An empty HOME and a project, in which mm asks the scripted model. Nothing of Truss runs."""
    MmRig(bare_stack, model)
    return bare_stack


@pytest.fixture
def start(home, model):
    with contextlib.ExitStack() as clients:
        yield lambda **options: clients.enter_context(contextlib.closing(Client(home, model, **options)))


@pytest.fixture
def mm(start):
    return start().open()
