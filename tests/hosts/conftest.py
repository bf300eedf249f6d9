import contextlib
import itertools

import pytest

from tests.hosts.remote import Remote, second_loopback
from tests.support import fake_agent
from tests.support.stack import Stack

_NUMBERS = itertools.count(1)


@pytest.fixture(scope="package")
def hub(tmp_path_factory):
    """It listens with TLS at a second address, and has the harness "fake"."""
    with contextlib.closing(Stack(tmp_path_factory.mktemp("hosts").resolve())) as stack:
        fake_agent.install(stack.start().api)
        stack.api.UpdateNetwork(listen={"values": [second_loopback()]})
        yield stack


@pytest.fixture
def new_remote(hub, tmp_path):
    """Makes machines that have not joined yet."""
    made = []

    def new_remote(stack=hub):
        name = f"box{next(_NUMBERS)}"
        made.append(Remote(tmp_path.resolve() / name, stack, name))
        return made[-1]

    yield new_remote
    for remote in made:
        remote.close()
        print(remote.output()[-3000:])


@pytest.fixture
def remote(new_remote):
    return new_remote().join()
