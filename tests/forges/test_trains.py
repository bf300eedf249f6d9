"""A train of pull requests, on a real Gitea."""

import pytest

from tests.faults import promises
from tests.support.cards import GOOD_WORK
from tests.support.trains import arrive, merge_together
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import EVIDENCE_KIND_MERGE_CHECK


@pytest.mark.slow
def test_pull_requests_are_checked_together_and_then_merged_by_their_forge(stack, signed_in):
    repository, checkout = signed_in
    chats = [WorktreeChat.start(stack, checkout, GOOD_WORK, f"touch {name}", title=f"Add {name}") for name in "ab"]
    for chat in chats:
        chat.push(pull={})
    for chat in chats:
        chat.until(lambda work: work.next_step == pb.NEXT_STEP_MERGE, "its pull request to be mergeable")
    merge_together(chats)
    assert [(work.state, work.left_behind.failure) for work in arrive(chats)] == [(pb.WORK_STATE_MERGED, "")] * 2
    for chat in chats:
        promises.gated_on_forge(chat, repository)
        promises.seen_on_forge(chat, repository)
        (together,) = (each for each in chat.evidence if each.kind == EVIDENCE_KIND_MERGE_CHECK)
        assert together.passed and {"a", "b"} <= set(checkout.git("ls-tree", "--name-only", together.commit).split())
