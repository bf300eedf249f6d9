"""A worktree's own git folder: what it shares with the project, what it keeps apart, and how commits pass between."""

import json
import shutil
import subprocess

import pytest

from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.checkout import Checkout
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.errors import Reason
from truss_api.v1 import work_pb2 as pb

COMMIT = f"{GOOD_WORK}; git add -A; git commit -qm Work"


def level(project, chat, commit):
    """Waits until the project, the folder and the hub all have the branch at this commit."""
    work = chat.until(lambda work: work.status.commit == commit, "the hub to hear of the commit")
    for each in (project, chat.worktree):
        wait_for(lambda each=each: each.git("rev-parse", work.branch, check=False) == commit, f"it in {each.root}")


def commit_from_the_checkout(project, branch, files):
    project.git("switch", "--quiet", branch)
    commit = project.commit(files)
    project.git("switch", "--quiet", "main")
    return commit


def test_the_persons_stash_refs_and_settings_are_out_of_its_reach(start, project):
    project.git("tag", "--annotate", "--message", "One", "v1")
    project.git("branch", "mine")
    project.write({".gitignore": "edited\n"})
    project.git("stash")
    refs = ("for-each-ref", "refs/heads/main", "refs/heads/mine", "refs/tags", "refs/stash")
    before = project.git(*refs), (project / ".git/config").read_text()

    chat = start("git stash; git stash pop; git describe | grep v1", COMMIT)
    chat.run("git branch -f main HEAD && git branch -D mine && git tag -d v1 && git config user.name Agent")
    level(project, chat, chat.worktree.git("rev-parse", "HEAD"))
    assert (project.git(*refs), (project / ".git/config").read_text()) == before
    assert (chat.worktree / ".gitignore").read_text() == "*.local\n"


def test_commits_amends_and_rebases_reach_the_project_and_the_target_stays_current(start, project):
    chat = start(COMMIT)
    folder = chat.worktree
    level(project, chat, folder.git("rev-parse", "HEAD"))
    folder.git("commit", "--amend", "--message", "Amended")
    level(project, chat, folder.git("rev-parse", "HEAD"))

    moved = project.commit({"later.txt": ""})
    chat.until(lambda work: work.status.behind == 1, "it to be behind")
    assert folder.git("rev-parse", "main") == moved
    folder.git("rebase", "main")
    level(project, chat, folder.git("rev-parse", "HEAD"))
    assert (chat.work.status.ahead, chat.work.status.behind, chat.work.status.diverged) == (1, 0, False)


@pytest.mark.slow
def test_pruning_the_project_breaks_nothing_in_it(start, project):
    project.git("switch", "--quiet", "--create", "short-lived")
    project.commit({"base.txt": "only here\n"})
    project.git("switch", "--quiet", "--create", "other")
    project.commit({"other.txt": ""})
    project.git("switch", "--quiet", "main")
    chat = start(COMMIT, "git gc -q", start_point="short-lived")
    level(project, chat, chat.worktree.git("rev-parse", "HEAD"))

    project.git("branch", "-D", "short-lived", "other", chat.work.branch)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--quiet", "--prune=now")
    wait_for(lambda: chat.worktree.git("branch", "--format=%(refname:short)").count("\n") == 1, "its stale refs to go")
    chat.worktree.git("fsck", "--no-reflogs")
    chat.merge()
    assert (project / "base.txt").read_text() == "only here\n"


@pytest.mark.slow
def test_a_new_name_is_followed_whoever_gives_it(api, start, project):
    def named(name):
        chat.until(lambda work: work.branch == name, f"the name {name}")
        assert chat.worktree.git("branch", "--show-current") == name
        assert project.git("branch", "--format=%(refname:short)").split() == sorted(["main", name])

    chat = start(COMMIT, "git branch -m by-agent")
    named("by-agent")
    project.git("branch", "--move", "by-agent", "by/person")
    named("by/person")
    api.UpdateWork(worktree_id=chat.id, branch="by")
    named("by")
    for name, reason in (("Main", Reason.BUSY), ("a..b", Reason.INVALID), ("main/x", Reason.BUSY)):
        with refused(reason, "name"):
            api.UpdateWork(worktree_id=chat.id, branch=name)

    tip = project.git("rev-parse", "main")
    chat.run("git branch -M main")
    wait_for(lambda: chat.worktree.git("rev-parse", "main", check=False) == tip, "its target to come back")
    named("by")
    assert project.git("rev-parse", "main") == tip
    chat.merge()


def test_it_catches_up_with_the_persons_commit_and_keeps_what_is_uncommitted(start, project):
    chat = start(COMMIT, "echo draft > draft.txt")
    level(project, chat, chat.worktree.git("rev-parse", "HEAD"))
    level(project, chat, commit_from_the_checkout(project, chat.work.branch, {"mine.txt": "by hand\n"}))
    assert chat.worktree.git("status", "--porcelain") == "?? draft.txt"
    assert (chat.worktree / "mine.txt").exists()


@pytest.mark.slow
@pytest.mark.parametrize("rebase", [False, True])
def test_commits_on_both_sides_are_said_to_diverge_and_a_sync_joins_them(start, project, tmp_path, rebase):
    chat = start(COMMIT)
    level(project, chat, chat.worktree.git("rev-parse", "HEAD"))
    turn = chat.send(
        f"touch {tmp_path}/busy", {"wait_for": str(tmp_path / "go")}, "touch its.txt; git add -A; git commit -qm Its"
    )
    wait_for((tmp_path / "busy").exists, "the turn to begin")
    mine = commit_from_the_checkout(project, chat.work.branch, {"mine.txt": ""})
    project.commit({"later.txt": ""})
    (tmp_path / "go").touch()
    chat.api.wait_turn(turn)

    work = chat.until(lambda work: work.status.diverged, "it to diverge")
    assert (work.next_step, project.git("rev-parse", work.branch)) == (pb.NEXT_STEP_SYNC, mine)
    assert "worktree sync" in chat.check(pb.WORK_STATE_OPEN).reason
    assert not chat.sync(rebase=rebase).status.diverged
    chat.merge()
    assert {"its.txt", "mine.txt", "work.txt"} < set(project.git("ls-files").split())


def test_uncommitted_work_in_a_checkout_of_its_branch_is_never_overwritten(start, project):
    chat = start(COMMIT)
    level(project, chat, chat.worktree.git("rev-parse", "HEAD"))
    project.git("switch", "--quiet", chat.work.branch)
    project.write({"work.txt": "unsaved\n"})
    commit = chat.worktree.commit({"work.txt": "good again\n"})
    chat.until(lambda work: "cannot take" in "".join(work.status.warnings), "the warning")
    assert "cannot take" in chat.check(pb.WORK_STATE_OPEN).reason
    assert (project / "work.txt").read_text() == "unsaved\n"

    project.git("restore", "work.txt")
    assert chat.check().verification.commit == commit


def test_it_has_the_projects_identity_signing_and_hooks(api, shared_stack, tmp_path, request):
    project = Checkout(tmp_path / "at work/project").init({"truss.toml": 'checks = ["true"]\n'})
    key, home = tmp_path / "key", Checkout(shared_stack.user_home)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    shared_stack.link("ssh-keygen")
    request.addfinalizer((home / ".gitconfig").unlink)
    at_work = '[user]\nname = "At \\"Work\\""\nemail = work@example.invalid\n'
    Checkout(tmp_path).write({"work.cfg": f"{at_work}signingKey = {key}\n[gpg]\nformat = ssh\n[commit]\ngpgSign\n"})
    at_home = "[user]\nname = At Home\nemail = home@example.invalid\n"
    home.write({".gitconfig": f'{at_home}[includeIf "gitdir:{project.path.parent}/"]\npath = {tmp_path}/work.cfg\n'})
    project.hook("commit-msg", 'printf "\\nHooked: yes\\n" >> "$1"')
    project.write({".git/info/exclude": "scribble\n"})

    chat = WorktreeChat.start(shared_stack, project, "touch scribble", COMMIT, "touch more.txt")
    chat.merge()
    for commit in ("main", "main~1"):
        text = project.git("cat-file", "commit", commit)
        assert all(part in text for part in ('At "Work', "work@example.invalid", "BEGIN SSH SIGNATURE", "Hooked: yes"))
    assert project.git("log", "--format=%s").splitlines() == ["Update more.txt", "Work", "Change"]
    assert "scribble" not in project.git("ls-files")


@pytest.mark.slow
def test_large_files_are_read_from_the_project_and_land_in_it(start, project):
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "old content\n"})
    chat = start("grep -q 'old content' old.bin", GOOD_WORK, "echo new content > new.bin")
    project.commit({"truss.toml": "checks = [\"grep -q 'new content' new.bin\"]\n"})
    chat.archive().merge()

    assert "oid sha256:" in project.git("show", "main:new.bin")
    assert (project / "new.bin").read_text() == "new content\n"
    project.git("lfs", "fsck")


def test_encrypted_files_are_plain_in_its_folder_and_never_in_a_commit(start, project):
    project.git("crypt", "init")
    attributes = "*.secret filter=git-crypt diff=git-crypt\n"
    project.commit({".gitattributes": attributes, "truss.toml": 'checks = ["grep -q second a.secret"]\n'})
    project.commit({"a.secret": "first\n"})
    chat = start("grep -q first a.secret && echo second >> a.secret")
    project.commit({"later.txt": "so that the merge is checked apart"})
    chat.merge()
    assert (project / "a.secret").read_text() == "first\nsecond\n"
    assert project.git("cat-file", "blob", "main:a.secret").startswith("\0GITCRYPT")


def test_a_secret_that_a_clone_with_no_key_left_plain_is_rejected(start, project):
    project.commit({".gitattributes": "*.secret filter=git-crypt\n"})
    assert "did not encrypt b.secret" in start(GOOD_WORK, "echo plain > b.secret").check(pb.WORK_STATE_OPEN).reason


@pytest.mark.slow
def test_submodules_are_filled_with_no_network_and_follow_the_target(start, project, tmp_path):
    inner, library = (
        Checkout(tmp_path / "inner").init({"deep.txt": ""}),
        Checkout(tmp_path / "library").init({"a.txt": "1"}),
    )
    local = ("-c", "protocol.file.allow=always", "submodule", "--quiet")
    library.git(*local, "add", inner.root, "inner")
    library.commit({})
    project.git(*local, "add", library.root, "lib")
    project.git(*local, "update", "--init", "--recursive")
    project.commit({"truss.toml": 'checks = ["test -f lib/a.txt -a -f lib/inner/deep.txt"]\n'})
    chat = start("test -f lib/inner/deep.txt", COMMIT)

    for version, step in (("2", chat.sync), ("3", lambda: chat.run("git merge -q --no-edit main").check())):
        library.commit({"a.txt": version})
        Checkout(project / "lib").git("pull", "--quiet", "--no-recurse-submodules")
        moved = project.commit({})
        wait_for(lambda moved=moved: chat.worktree.git("rev-parse", "main") == moved, "its target to move")
        step()
        assert (chat.worktree / "lib/a.txt").read_text() == version
    shutil.rmtree(library.path)
    project.commit({"later.txt": "so that the merge is checked apart"})
    folder, settings = chat.worktree.path, (project / ".git/config").read_text()
    assert list(chat.archive().merge().verification.left_out) == []
    assert project.git("diff", "--name-only", "main~1", "main") == "work.txt"
    assert (folder.exists(), (project / ".git/config").read_text()) == (False, settings)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none"])
def test_shallow_and_partial_clones_serve(api, shared_stack, project, tmp_path, kind):
    project.commit({"old.txt": "one"})
    project.commit({"old.txt": "two"})
    project.git("config", "uploadpack.allowFilter", "true")
    clone = Checkout(tmp_path / "clone")
    clone.git("clone", "--quiet", kind, f"file://{project.root}", ".")
    for name, value in (("user.name", "Test"), ("user.email", "test@example.invalid")):
        clone.git("config", name, value)
    chat = WorktreeChat.start(shared_stack, clone, "git log -p > /dev/null", COMMIT)
    project.commit({"old.txt": "three"})
    chat.merge()
    assert ((clone / "work.txt").read_text(), (clone / "old.txt").read_text()) == ("good\n", "three")


@pytest.mark.slow
def test_a_repository_with_sha_256_and_a_checkout_that_is_itself_linked_serve(api, shared_stack, tmp_path):
    main = Checkout(tmp_path / "main").init(None, "--object-format=sha256")
    new_project(main.path).git("worktree", "add", "--quiet", "-b", "side", "../linked")
    linked = Checkout(tmp_path / "linked")
    WorktreeChat.start(shared_stack, linked, COMMIT).merge()
    assert ((linked / "work.txt").exists(), (main / "work.txt").exists()) == (True, False)


def test_files_git_and_checkpoints_work_in_it_and_it_is_no_project_of_its_own(api, start, project):
    chat = start(COMMIT, "echo draft > draft.txt")
    folder = chat.worktree
    found = api.ResolveFolder(path=folder.root)
    assert (found.project_root, found.checkout) == (folder.root, project.root)
    found = api.GetRepository(folder=folder.root)
    assert (found.root, found.worktree_id, found.target) == (project.root, chat.id, "main")
    status = api.GetGitStatus(root=folder.root)
    assert (status.branch, [file.path for file in status.unstaged]) == (chat.work.branch, ["draft.txt"])
    assert "draft.txt" in [entry.name for entry in api.ListFiles(root=folder.root).entries]

    chat.run("echo spoilt > draft.txt")
    chat.stack.trussctl("session", "restore", chat.chat_id)
    assert (folder / "draft.txt").read_text() == "draft\n"


@pytest.mark.slow
def test_a_linked_worktree_as_0_1_0_made_it_goes_on_with_a_git_folder_of_its_own(stack, project):
    fake_agent.install(stack.api)
    card = Card.add(stack, project, GOOD_WORK).ready()
    before, folder, branch = card.task.verification, card.worktree, card.task.branch
    stack.kill_node()
    shutil.rmtree(folder.path)
    project.git("update-ref", "-d", f"refs/truss/cards/{card.id}/carried")
    project.git("worktree", "add", "--quiet", folder.root, branch)
    record = {"root": project.root, "branch": branch, "target": "main", "ready": True}
    folder.path.with_suffix(".json").write_text(json.dumps(record))
    folder.write({"draft.txt": "unsaved"})
    stack.start_node()

    card.checked_again(before)
    assert ((folder / ".git").is_dir(), len(project.git("worktree", "list").splitlines())) == (True, 1)
    card.merge()
    assert ((project / "draft.txt").read_text(), folder.path.exists()) == ("unsaved", False)
