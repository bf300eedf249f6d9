"""A chat in a worktree, from its first prompt to the merge."""

from tests.support.cards import GOOD_WORK
from truss_api.v1 import work_pb2 as pb


def test_a_chat_works_is_checked_and_is_merged(api, start, project):
    chat = start(GOOD_WORK, title="Write good work")
    work = chat.until(lambda work: work.status.uncommitted == 1, "the edit to show")
    assert (work.branch, work.status.added, work.next_step) == ("truss/write-good-work", 1, pb.NEXT_STEP_CHECK)
    assert not (project / "work.txt").exists()

    where = {"host_id": work.folder_host_id, "worktree_id": work.id}
    assert [file.path for file in api.CompareBranch(**where).files] == ["work.txt"]
    assert ["+good" in each.patch.hunks for each in api.ReadBranchDiff(**where)] == [True]

    chat.merge()
    assert (project / "work.txt").read_text() == "good\n"
