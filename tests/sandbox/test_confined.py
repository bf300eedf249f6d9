"""The promise *confined*, on each of Linux's mechanisms, and the proof that its checker can fail."""

import contextlib
import sys

import pytest

from tests.faults import promises
from tests.faults.baits import Baits
from tests.support.stack import Stack
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Some of the ways out are Linux's own.")


@contextlib.contextmanager
def baited(root, mechanism):
    stack = Stack(root.resolve(), strict=True)
    if mechanism == "Landlock":
        (stack.bin / "bwrap").unlink()
    with contextlib.closing(Baits(stack)) as baits, contextlib.closing(stack):
        assert stack.start().api.ListHosts().hosts[0].sandbox.mechanism.startswith(mechanism)
        yield baits


@pytest.fixture(scope="module")
def baits(tmp_path_factory):
    with baited(tmp_path_factory.mktemp("confined"), "bubblewrap") as baits:
        yield baits


def test_no_way_out_works_under_bubblewrap(baits):
    promises.confined(baits.let_in())


@pytest.mark.slow
def test_every_way_out_works_when_the_sandbox_is_off(baits):
    baits.let_in(sandbox=SANDBOX_LEVEL_OFF)
    assert baits.every_way_out - baits.try_every_way_out() == set()
    with pytest.raises(AssertionError, match=r"hook.* could read the operator's token"):
        promises.confined(baits)


@pytest.mark.slow
def test_no_way_out_works_under_landlock_alone(tmp_path_factory):
    with baited(tmp_path_factory.mktemp("alone"), "Landlock") as baits:
        promises.confined(baits.let_in())
