"""A stack whose worktrees are on two hosts."""

import pytest

from tests.faults import promises
from tests.support.cards import GOOD_WORK, new_project
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import MERGE_METHOD_SQUASH

COMMIT = "git add -A; git commit -qm Work"


@pytest.mark.slow
def test_each_follows_the_one_below_from_either_host(hub, remote, tmp_path):
    project, there = new_project(tmp_path / "project"), {"host_id": remote.name}
    lower = WorktreeChat.start(hub, project, f"{GOOD_WORK}; touch old.txt; {COMMIT}", title="Lower")
    middle = WorktreeChat.start(hub, project, "touch middle.txt", title="Middle", session=there, stack_on=lower.id)
    assert middle.worktree.path.is_relative_to(remote.home.root)
    assert middle.check().verification.file_count == 1
    top = WorktreeChat.start(hub, project, f"touch top.txt; {COMMIT}", title="Top", stack_on=middle.id)

    lower.run("git mv old.txt new.txt; git commit -qm Amended --amend")
    wait_for((top.worktree / "new.txt").exists, "the amend to go there and back", 120)
    assert middle.restacked_on(lower, pb.WORK_STATE_READY).verification.file_count == 1
    assert not (top.worktree / "old.txt").exists()

    lower.archive().merge(method=MERGE_METHOD_SQUASH)
    middle.restacked_on("main", pb.WORK_STATE_READY)
    middle.merge()
    promises.seen(middle)
    top.restacked_on("main", pb.WORK_STATE_OPEN)
    assert top.merge().verification.file_count == 1
