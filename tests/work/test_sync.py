"""Bringing the target's news into a worktree."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, doing
from tests.support.checkout import Checkout
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb

COMMITTED = f"{GOOD_WORK}; git add .; git commit -qm Work"


def poem(first="first", last="last"):
    return f"{first}\n2\n3\n4\n5\n{last}\n"


@pytest.mark.parametrize("rebase", [False, True], ids=["merge", "rebase"])
def test_a_sync_brings_the_news_and_uncommitted_work_stays_so(start, project, origin, rebase):
    origin.commit({"poem.txt": poem(), "old.txt": poem("old"), "gone.txt": "", "staged.txt": "", "becomes": "a file"})
    chat = start(COMMITTED)
    folder = chat.worktree
    folder.write({"poem.txt": poem("mine"), "old.txt": poem("old", "mine"), "staged.txt": "staged", "*": "new"})
    folder.write({"id_rsa": "left out", "notes.local": "ignored"})
    folder.git("add", "staged.txt")
    folder.git("rm", "--quiet", ".gitignore", "--cached")
    origin.clone.git("mv", "old.txt", "moved.txt")
    origin.clone.git("rm", "--quiet", "gone.txt", "becomes")
    news = origin.commit({"poem.txt": poem(last="theirs"), "becomes/a folder": "", "[new]": "news"})

    assert not chat.sync(rebase=rebase).failure.text

    assert (folder / "poem.txt").read_text() == poem("mine", "theirs")
    assert (folder / "moved.txt").read_text() == poem("old", "mine")
    assert folder.git("status", "--porcelain", "--branch").splitlines()[1:] == [
        *("D  .gitignore", " M moved.txt", " M poem.txt", "M  staged.txt", "?? *", "?? .gitignore", "?? id_rsa"),
    ]
    parents = folder.git("log", "-1", "--format=%P").split()
    assert (parents[-1], len(parents)) == (news, 1 if rebase else 2)
    assert project.git("rev-parse", chat.work.branch) == folder.git("rev-parse", "HEAD")
    assert (chat.work.status.behind, folder.git("stash", "list")) == (0, "")
    assert (folder / "notes.local").read_text() == "ignored"


@pytest.mark.slow
@pytest.mark.parametrize("work", [COMMITTED, GOOD_WORK], ids=["committed", "uncommitted"])
def test_a_conflict_changes_nothing_until_it_is_handed_to_the_agent(api, start, project, work):
    project.commit({"poem.txt": poem()})
    chat = start(work)
    folder = chat.worktree
    folder.write({"poem.txt": poem("mine"), "draft.txt": "draft"})
    project.commit({"work.txt": "theirs\n", "poem.txt": poem(last="theirs")})
    tip = folder.git("rev-parse", "HEAD")
    with promises.harmless(folder):
        failed = chat.sync()
    assert (failed.failure.kind, failed.failure.paths) == (pb.WorkFailure.KIND_CONFLICT, ["work.txt"])
    assert (failed.next_step, folder.git("rev-parse", "HEAD")) == (pb.NEXT_STEP_RESOLVE, tip)

    api.SendWorkBack(worktree_id=chat.id, merge_target=True, note=doing("true"))
    chat.run("true")
    assert folder.git("diff", "--name-only", "--diff-filter=U") == "work.txt"
    assert (folder / "poem.txt").read_text() == poem("mine", "theirs")
    assert folder.git("show", "refs/truss/before-sync:poem.txt") == poem("mine").strip()
    assert "A merge is unfinished" in chat.sync().failure.text
    assert "Conflict markers" in chat.check(pb.WORK_STATE_OPEN).reason
    chat.run("git commit -qam Careless")
    assert "Conflict markers are left in work.txt" in chat.check(pb.WORK_STATE_OPEN).reason

    chat.run("echo both good > work.txt").merge()
    landed = [(project / name).read_text() for name in ("work.txt", "poem.txt", "draft.txt")]
    assert landed == ["both good\n", poem("mine", "theirs"), "draft"]


@pytest.mark.slow
def test_a_check_commits_a_resolution_as_a_merge(start, project):
    chat = start(COMMITTED)
    news = project.commit({"work.txt": "theirs\n", "other.txt": ""})
    assert "Conflicts are left in work.txt" in chat.sync(rebase=True, leave_conflicts=True).reason

    shown = chat.run("echo both good > work.txt").check().verification
    assert (shown.base, shown.file_count) == (news, 1)
    assert chat.worktree.git("log", "-1", "--format=%s") == f"Merge main into {chat.work.branch}"


@pytest.mark.slow
def test_a_sync_overwrites_no_file_that_git_does_not_know(start, project):
    chat = start(COMMITTED, "echo mine > key.local")
    project.write({"key.local": "theirs"})
    project.git("add", "--force", "key.local")
    project.commit({})

    with promises.harmless(chat.worktree):
        assert "main brings key.local" in chat.sync().failure.text


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--assume-unchanged", "--skip-worktree"])
def test_a_sync_keeps_an_edit_that_git_was_told_to_overlook(start, project, option):
    project.git("config", "diff.autoRefreshIndex", "false")
    project.commit({"poem.txt": poem(), "touched.txt": "old"})
    chat = start(COMMITTED, f"git update-index {option} poem.txt; touch -t 200101010000 touched.txt")
    chat.worktree.write({"poem.txt": poem("mine")})
    project.commit({"poem.txt": poem(last="theirs"), "touched.txt": "new"})

    assert not chat.sync().failure.text
    assert (chat.worktree / "poem.txt").read_text() == poem("mine", "theirs")
    assert (chat.worktree / "touched.txt").read_text() == "new"


@pytest.mark.slow
def test_a_sync_drops_what_a_rewritten_target_dropped(start, project):
    project.commit({"secret.txt": "secret"})
    chat = start(COMMITTED, "echo draft > draft.txt")
    project.git("reset", "--hard", "HEAD~1")

    assert "main was rewritten" in chat.sync().reason
    names = sorted(path.name for path in chat.worktree.path.iterdir())
    assert names == [".git", ".gitignore", "draft.txt", "truss.toml", "work.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["killed", "called off"])
def test_a_sync_that_is_cut_short_while_it_writes_a_file_loses_nothing(project, tmp_path, fault):
    armed, held = tmp_path / "armed", tmp_path / "held"
    # Git has removed the file by the time that it runs this.
    hold = f"case $PWD in *.scratch) ;; *) rm {armed} 2>/dev/null && echo $PPID > {held};; esac"
    project.git("config", "filter.slow.smudge", f"{hold}; while test -e {held}; do sleep 0.1; done; cat")
    project.commit({".gitattributes": "poem.txt filter=slow", "poem.txt": poem()})
    with contextlib.closing(Stack(tmp_path / "stack")) as stack:
        fake_agent.install(stack.start().api)
        chat = WorktreeChat.start(stack, project, COMMITTED)
        folder = chat.worktree
        folder.write({"poem.txt": poem("mine")})
        news = project.commit({"a.txt": "a", "poem.txt": poem(last="theirs"), "z.txt": "z"})
        armed.touch()
        stack.api.SyncWork(worktree_id=chat.id)
        git = int(wait_for(lambda: held.exists() and held.read_text(), "git to be writing"))
        assert not (folder / "poem.txt").exists()
        if fault == "killed":
            stack.kill_node()
            os.kill(git, signal.SIGKILL)
            held.unlink()
            stack.start_node()
        else:
            stack.api.DropWork(worktree_id=chat.id)
            held.unlink()
        chat.rests(pb.WORK_STATE_OPEN if fault == "killed" else pb.WORK_STATE_DROPPED)

        assert (folder / "poem.txt").read_text() == poem("mine", "theirs")
        assert (folder.git("status", "--porcelain"), folder.git("rev-parse", "HEAD^2")) == ("M poem.txt", news)


@pytest.mark.slow
def test_conflicts_of_every_shape_are_left_as_git_itself_would_leave_them(start, project, tmp_path):
    odd = 'a "b"\né'
    project.commit({"deleted.txt": "1", "edited.txt": "1", "image": b"\0one", odd: "1", "renamed.txt": poem()})
    chat = start("git rm -q deleted.txt; git mv renamed.txt ours.txt; ln -s ours link")
    folder = chat.worktree
    folder.commit({"edited.txt": "ours", "image": b"\0ours", odd: "ours", "both": "a file"})
    project.git("rm", "--quiet", "edited.txt")
    project.git("mv", "renamed.txt", "theirs.txt")
    theirs = {"deleted.txt": "2", "image": b"\0theirs", odd: "theirs", "both/a folder": "", "link": Path("theirs")}
    news = project.commit(theirs)
    by_git = Checkout(tmp_path / "by-git")
    by_git.git("clone", "--quiet", folder.root, ".")
    by_git.git("fetch", "--quiet", project.root, "main")
    by_git.git("merge", news, check=False)

    assert "Conflicts are left" in chat.sync(leave_conflicts=True).reason

    for asking in (("ls-files", "--stage"), ("status", "--porcelain"), ("rev-parse", "HEAD", "MERGE_HEAD")):
        assert folder.git(*asking) == by_git.git(*asking)
    assert by_git.contents().items() <= folder.contents().items()
