"""Merging, squashing and rebasing, and what may stand in their way."""

import shutil
import subprocess

import pytest

from tests.faults import promises
from tests.support.cards import GOOD_WORK, SETTINGS
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import MERGE_METHOD_MERGE, MERGE_METHOD_REBASE, MERGE_METHOD_SQUASH

TWO_COMMITS = (
    "echo one > one.txt; git add .; git commit -qm 'Add one'",
    f"{GOOD_WORK}; git add .; git commit -qm 'Do good' --author 'Other <other@example.invalid>'",
)


def landed(project, since, facts="%s"):
    return project.git("log", "--topo-order", f"--format={facts}", f"{since}..main").splitlines()


def test_a_squash_is_one_checked_commit_with_a_message_drafted_from_the_work(start, project):
    before = project.commit({"truss.toml": f'{SETTINGS}merge = "squash"\n'})
    project.hook("commit-msg", 'echo "Change-Id: 1" >> "$1"')
    chat = start(*TWO_COMMITS)
    shown = chat.check().verification
    assert shown.method == MERGE_METHOD_SQUASH
    assert shown.message == "Do the work\n\n- Add one\n- Do good\n\nCo-authored-by: Other <other@example.invalid>"

    merged = chat.merge().merge
    assert landed(project, before, "%H %P %an") == [f"{merged.commit} {before} Test"]
    assert project.git("log", "-1", "--format=%B") == f"{shown.message}\nChange-Id: 1"
    assert (chat.evidence[-1].commit, project.git("diff", shown.commit, "main")) == (merged.commit, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "subjects"),
    [
        (MERGE_METHOD_MERGE, ["#12 $(mine) «é»", "Do good", "Add one"]),
        (MERGE_METHOD_SQUASH, ["#12 $(mine) «é»"]),
        (MERGE_METHOD_REBASE, ["Do good", "Add one"]),
    ],
    ids=["merge", "squash", "rebase"],
)
def test_each_method_lands_the_commit_that_it_checked_signed_as_the_person(start, project, tmp_path, method, subjects):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    chat = start(*TWO_COMMITS)
    chat.check()
    before = project.commit({"other.txt": ""})
    for name, value in {
        "gpg.format": "ssh",
        "gpg.ssh.program": shutil.which("ssh-keygen"),
        "user.signingKey": str(tmp_path / "key"),
        "user.name": "Lander",
        "commit.gpgSign": "true",
        "commit.cleanup": "strip",
        "merge.log": "true",
    }.items():
        project.git("config", name, value)

    merged = chat.merge(method=method, message="#12 $(mine) «é»").merge

    assert landed(project, before) == subjects
    assert (chat.evidence[-1].commit, chat.evidence[-1].passed) == (project.git("rev-parse", "main"), True)
    assert "BEGIN SSH SIGNATURE" in project.git("cat-file", "commit", merged.commit)
    assert project.git("log", "-1", "--format=%cn%b") == "Lander"
    assert project.git("diff", "--name-only", before, "main").split() == ["one.txt", "work.txt"]


@pytest.mark.slow
def test_a_hook_can_refuse_a_squash_and_cannot_add_to_it(start, project):
    chat = start(*TWO_COMMITS)
    shown = chat.check().verification
    project.hook("commit-msg", 'grep -q "^feat:" "$1" || { echo Say what kind it is; exit 1; }')
    for name in ("pre-commit", "pre-merge-commit"):
        project.hook(name, "echo unseen > unseen.txt; git add unseen.txt")

    failure = chat.complete(method=MERGE_METHOD_SQUASH).rests(pb.WORK_STATE_READY).failure
    assert "Say what kind it is" in failure.text
    chat.merge(method=MERGE_METHOD_SQUASH, message="feat: good")
    assert project.git("diff", shown.commit, "main") == ""


@pytest.mark.slow
def test_a_rebase_that_would_lose_what_a_merge_commit_mended_is_refused(start, project):
    chat = start(*TWO_COMMITS)
    before = project.commit({"other.txt": ""})
    chat.sync()
    chat.run("echo mended > mended.txt; git add .; git commit -q --amend --no-edit").check()

    assert "--squash" in chat.complete(method=MERGE_METHOD_REBASE).rests(pb.WORK_STATE_READY).failure.text
    assert project.git("rev-parse", "main") == before


def test_edits_in_the_checkout_and_a_conflict_each_name_the_next_step(start, project):
    project.commit({"work.txt": "old\n"})
    chat = start(GOOD_WORK, "mkdir docs; echo theirs > docs/new.txt")
    chat.check()
    project.write({"work.txt": "mine\n", "docs/new.txt": "mine\n", "apart.txt": "mine\n"})
    with promises.harmless(project):
        work = chat.complete().rests(pb.WORK_STATE_READY)
    assert work.failure.text == (
        "Your checkout has uncommitted changes to work.txt, docs/new.txt, which the merge would overwrite."
        f" Commit, stash or move them in {project.root}, and merge again."
    )
    assert (work.failure.kind, work.next_step) == (pb.WorkFailure.KIND_UNSPECIFIED, pb.NEXT_STEP_MERGE)

    project.commit({})
    failure = chat.complete(method=MERGE_METHOD_REBASE).rests(pb.WORK_STATE_READY).failure
    assert (failure.kind, failure.paths) == (pb.WorkFailure.KIND_CONFLICT, ["docs/new.txt", "work.txt"])
    assert f"trussctl worktree send-back {chat.id[:8]} --merge-target" in failure.text
    assert f"trussctl worktree sync {chat.id[:8]}" in failure.text
