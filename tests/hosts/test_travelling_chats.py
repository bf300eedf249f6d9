"""A chat whose worktree is on a host that does not merge it."""

import functools
import json
import shutil
import sys

import pytest

from tests.faults import promises
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, new_project
from tests.support.checkout import Checkout
from tests.support.reviewers import filing
from tests.support.trains import arrive, merge_together
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "project")


@pytest.fixture
def start(hub, remote, project):
    project_id = hub.api.CreateSession(harness="fake", folder=project.root).session.project_id
    there = {"host_id": remote.name, "folder": ""}
    return functools.partial(WorktreeChat.start, hub, project, session=there, project_id=project_id)


@pytest.mark.slow
def test_its_commits_and_its_name_come_home_unasked_and_commits_on_both_hosts_are_joined(start, project, remote):
    def comes_home(branch):
        tip = folder.git("rev-parse", "HEAD")
        wait_for(lambda: project.git("rev-parse", branch, check=False) == tip, f"{branch} to come home")

    first = project.git("rev-parse", "main")
    project.commit({"later.txt": ""})
    project.git("branch", "taken", first)
    chat = start("test ! -e later.txt", f"{GOOD_WORK}; git add -A; git commit -qm Work", start_point=first)
    folder, branch = chat.worktree, chat.work.branch
    assert folder.path.is_relative_to(remote.home.root)
    comes_home(branch)
    folder.git("commit", "--amend", "--message", "Amended")
    comes_home(branch)

    folder.git("branch", "--move", "taken")
    wait_for(lambda: folder.git("branch", "--show-current") == branch, "the name to be refused")
    folder.git("branch", "--move", "renamed")
    comes_home("renamed")
    assert (project.git("branch", "--list", branch), project.git("rev-parse", "taken")) == ("", first)

    project.git("switch", "--quiet", "renamed")
    project.commit({"mine.txt": ""})
    project.git("switch", "--quiet", "main")
    folder.commit({"its.txt": ""})
    chat.until(lambda work: work.status.diverged, "it to diverge")
    assert not chat.sync(rebase=True).status.diverged
    chat.archive().merge()
    assert {"its.txt", "mine.txt", "work.txt"} < set(project.git("ls-files").split())
    wait_for(lambda: not folder.path.exists(), "the other host to tidy")
    assert project.git("for-each-ref", "--format=%(refname)").split() == ["refs/heads/main", "refs/heads/taken"]


@pytest.mark.slow
def test_large_files_and_submodules_travel(start, project, tmp_path):
    inner, library = (Checkout(tmp_path / name).init({f"{name}.txt": ""}) for name in ("inner", "library"))
    local = ("-c", "protocol.file.allow=always", "submodule", "--quiet")
    library.git(*local, "add", inner.root, "inner")
    library.commit({})
    project.git(*local, "add", library.root, "lib")
    project.git(*local, "update", "--init", "--recursive")
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old content\n" * 200_000})
    for each in (inner, library):
        shutil.rmtree(each.path)

    chat = start(
        "grep -q 'old content' old.bin && test -f lib/inner/inner.txt", GOOD_WORK, "echo new content > new.bin"
    )
    assert chat.merge().state == pb.WORK_STATE_MERGED
    assert "oid sha256:" in project.git("show", "main:new.bin")
    assert (project / "new.bin").read_text() == "new content\n"


@pytest.mark.slow
def test_one_begun_with_no_title_is_named_on_both_hosts(start, project):
    chat = start(title="")
    chat.api.wait_turn(chat.api.SendPrompt(session_id=chat.chat_id, text="Round refunds").turn)
    chat.until(lambda work: work.branch == "truss/round-refunds", "its name")
    commit = chat.run(GOOD_WORK).check().verification.commit
    listed = project.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads/truss")
    assert listed == f"truss/round-refunds {commit}"


@pytest.mark.slow
def test_a_second_opinion_is_given_on_the_host_that_has_the_harness(hub, start, remote):
    (remote.bin / "only-there").symlink_to(sys.executable)
    steps = json.dumps([filing("From afar"), {"say": "Done."}])
    command = ["only-there", *fake_agent.COMMAND[1:], "--http", "--always", steps]
    hub.api.AddHarness(definition={"name": "only-there", "command": command})
    chat = start(GOOD_WORK)
    assert "From afar" in hub.trussctl("worktree", "review", chat.id, "-H", "only-there").stdout
    reviewer = hub.api.GetSession(session_id=chat.work.opinion.session_id).session
    assert reviewer.host_id == chat.work.folder_host_id != chat.work.host_id


@pytest.mark.slow
def test_a_train_asks_the_other_host_about_each_folder_and_tidies_there(start, hub, project):
    chats = [
        start(GOOD_WORK, "touch a"),
        start(GOOD_WORK, "touch b"),
        WorktreeChat.start(hub, project, GOOD_WORK, "touch c"),
    ]
    for chat in chats:
        chat.check()
    before, folder = project.git("rev-parse", "main"), chats[1].archive().worktree
    merge_together(chats)
    assert [work.state for work in arrive(chats)] == [pb.WORK_STATE_MERGED] * 3
    promises.gated_and_seen_together(chats, before)
    wait_for(lambda: not folder.path.exists(), "the other host to tidy")
