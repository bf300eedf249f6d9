"""A real Gitea for each file that asks, and a stack that is signed in to it. A file for another forge has its own."""

import contextlib

import pytest

from tests.support import fake_agent
from tests.support.cards import SETTINGS
from tests.support.forges.gitea import GiteaWorld
from tests.support.forges.project import start_on
from tests.support.stack import Stack


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with GiteaWorld(tmp_path_factory.mktemp("gitea").resolve()) as world:
        yield world


@pytest.fixture(scope="module")
def unstarted_stack(tmp_path_factory):
    """A file that must prepare it overrides this, and asks for it."""
    with contextlib.closing(Stack(tmp_path_factory.mktemp("forges").resolve())) as stack:
        yield stack
        print(stack.output()[-6000:])


@pytest.fixture(scope="module")
def signed_in(world, unstarted_stack):
    """The repository and the checkout that are the stack's project, once that runs."""
    started = start_on(unstarted_stack, world, {"truss.toml": SETTINGS})
    fake_agent.install(unstarted_stack.api)
    return started


@pytest.fixture(scope="module")
def stack(unstarted_stack, signed_in):
    return unstarted_stack
