"""Changes that a host makes, and their place in the audit log."""

import asyncio
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import pytest

from tests.support.checkout import Checkout
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1.git_pb2 import CreateCommitRequest
from truss_clients import client
from truss_clients.endpoint import Endpoint
from truss_server.app.startup import running_hub
from truss_server.fleet.hosts import links


class SlowCommit:
    """A staged change, and a hook that holds its commit until it is released."""

    def __init__(self, stack):
        self.stack, self.checkout = stack, Checkout(stack.project).init({"a": "1"})
        self.begun, self._released = stack.root / "begun", stack.root / "released"
        begun, released = (shlex.quote(str(path)) for path in (self.begun, self._released))
        self.checkout.hook("pre-commit", f"touch {begun}; until [ -e {released} ]; do sleep 0.05; done")
        self.checkout.git("config", "user.name", "Test")
        self.checkout.git("config", "user.email", "test@example.invalid")
        self.checkout.write({"a": "2"})
        self.checkout.git("add", "a")
        self.request = {"request_id": "slow", "root": self.checkout.root, "message": "Slowly"}

    def finish(self):
        wait_for(self.begun.exists, "the hook")
        self._released.touch()
        wait_for(lambda: self.checkout.git("log", "-1", "--format=%s") == "Slowly", "the commit")

    def logged(self):
        return [each for each in self.stack.api.ListTimeline().entries if "commit" in each.summary.lower()]


@pytest.fixture
def slow(bare_stack):
    return SlowCommit(bare_stack)


async def test_a_change_outlasts_the_time_that_a_read_is_given(bare_stack, slow, monkeypatch):
    bare_stack.home.create()
    monkeypatch.setattr("os.environ", bare_stack.env)
    async with AsyncExitStack() as stack:
        stack.enter_context(bare_stack.home.hub_lock.hold())
        await stack.enter_async_context(running_hub(bare_stack.home, 0, 0))
        bare_stack.api = bare_stack.connect(bare_stack.home.operator_token.read())
        await asyncio.to_thread(bare_stack.start_node)
        monkeypatch.setattr(links, "ANSWER_SECONDS", 0)
        monkeypatch.setattr(client, "CALL_SECONDS", 0.001)
        with refused(Reason.TIMED_OUT, "did not answer"):
            await asyncio.to_thread(bare_stack.api.GetGitStatus, root=slow.checkout.root)

        async with client.Client(Endpoint.from_environment()) as caller:
            committing = caller.call(caller.git.CreateCommit, CreateCommitRequest(**slow.request))
            made, _ = await asyncio.gather(committing, asyncio.to_thread(slow.finish))
        assert made.commit.subject == "Slowly"
        assert len(await asyncio.to_thread(slow.logged)) == 1


def test_a_change_is_logged_once_though_the_hub_dies_while_it_is_made(stack, slow):
    with ThreadPoolExecutor() as pool:
        pool.submit(stack.api.CreateCommit, **slow.request)
        wait_for(slow.begun.exists, "the hook")
        stack.kill_hub()
    slow.finish()
    stack.start_hub()
    assert len(slow.logged()) == 1
    assert stack.api.CreateCommit(**slow.request).commit.subject == "Slowly"
    with refused(Reason.GIT_FAILED):
        stack.api.CreateCommit(root=slow.checkout.root, message="Nothing is staged")
    assert len(slow.logged()) == 1


def test_a_change_whose_link_is_lost_is_said_to_be_in_doubt(stack, slow):
    with ThreadPoolExecutor() as pool, refused(Reason.HOST_OFFLINE, "may have been made"):
        committing = pool.submit(stack.api.CreateCommit, **slow.request)
        wait_for(slow.begun.exists, "the hook")
        stack.kill_node()
        slow.finish()
        committing.result()
    assert len(slow.logged()) == 1
