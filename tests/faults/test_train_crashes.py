"""A train whose hub or node is killed at each of its steps lands once, and only what passed."""

import contextlib

import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.stack import Stack
from tests.support.trains import Line, arrive, merge_together
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("trains").resolve())) as stack:
        fake_agent.install(stack.start().api)
        yield stack
        print(stack.output()[-6000:])


@pytest.mark.parametrize("victim", ["hub", "node"])
def test_it_is_killed_while_it_builds_checks_lands_and_blames(stack, tmp_path, victim):
    """Each of these waits until the test lets it go: a commit's hook, a check, and the move of the checkout."""
    gates = tmp_path / "gates"
    gates.mkdir()

    def pause(step):
        return f"touch {gates}/{step}.reached; while test ! -e {gates}/{step}.open; do sleep 0.1; done"

    checks = (
        f"if test -e left -a -e right; then if test -e b; then {pause('all')}; else {pause('blame')}; fi; exit 1; fi"
    )
    line = Line(tmp_path, {"check.sh": checks})
    project = line.project
    chats = [WorktreeChat.start(stack, project) for _ in range(3)]
    for chat, name in zip(chats, ("a", "right", "b"), strict=True):
        chat.rests(pb.WORK_STATE_OPEN)
        chat.worktree.write({name: ""})
        chat.check()
    start = project.commit({"left": ""})
    project.hook("pre-merge-commit", pause("build"))
    project.hook("post-merge", f'test "$PWD" != {project.root} || {{ {pause("land")}; }}')

    merge_together(chats)
    for step in ("build", "all", "land", "blame"):
        wait_for((gates / f"{step}.reached").exists, f"the step {step}", 120)
        getattr(stack, f"kill_{victim}")()
        (gates / f"{step}.open").touch()
        getattr(stack, f"start_{victim}")()

    first, bad, last = arrive(chats)
    assert (first.state, last.state, bad.left_behind.train.at_fault) == (pb.WORK_STATE_MERGED,) * 2 + (True,)
    promises.gated_and_seen_together(chats, start)
    assert len(stack.api.ListTurns(session_id=chats[1].chat_id).turns) == 1, "once: it was not sent back just once"
