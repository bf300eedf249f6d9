import os
from pathlib import Path

import psutil
import pytest

from tests.support.checkout import Checkout
from tests.support.waiting import wait_for
from truss_agent.machine.git.runner import Git
from truss_api import limits
from truss_api.errors import TrussError
from truss_api.v1.common_pb2 import ChangeKind

LINES = "".join(f"{number}\n" for number in range(20))


def kinds(changes):
    return {change.path: ChangeKind.Name(change.kind).removeprefix("CHANGE_KIND_").lower() for change in changes}


def diff(api, project, scope="UNSPECIFIED", **fields):
    responses = api.ReadGitDiff(root=project.root, scope=f"DIFF_SCOPE_{scope}", **fields)
    return {response.patch.change.path: response.patch for response in responses}


def introduce(project):
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")


def test_from_an_empty_repository_to_its_first_commit(api, project, refusal):
    root = project.root
    assert refusal(api.GetGitStatus, root=root).startswith("NOT_A_REPOSITORY")
    project.init().write({"*.py": "star\n", "a.py": "a\n", "folder/b": "b\n"})
    assert refusal(api.GetGitStatus, root=f"{root}/folder").startswith("NOT_A_REPOSITORY")
    status = api.GetGitStatus(root=root)
    assert (status.branch, status.head, set(kinds(status.unstaged).values())) == ("main", "", {"untracked"})
    assert not api.ListCommits(root=root, all_branches=True).commits and not api.ListBranches(root=root).branches
    assert diff(api, project)["folder/b"].hunks == "@@ -0,0 +1 @@\n+b\n"
    assert "Nothing is staged" in refusal(api.CreateCommit, root=root, message="Start")

    api.StageFiles(root=root)
    api.StageFiles(root=root, unstage=True)
    api.StageFiles(root=root, paths=["*.py"])
    assert kinds(api.GetGitStatus(root=root).staged) == {"*.py": "added"}
    assert list(diff(api, project, "STAGED")) == ["*.py"]
    assert "identity unknown" in refusal(api.CreateCommit, root=root, message="Start")
    introduce(project)
    project.hook("pre-commit", "seq 5000; printf 'Lint failed in '; git diff --cached --name-only -- '*y'; exit 1")
    assert refusal(api.CreateCommit, root=root, message="Start").endswith("Lint failed in *.py")
    project.hook("pre-commit", "(while [ ! -e done ]; do sleep 0.1; done) &")
    try:
        commit = api.CreateCommit(root=root, message="--amend é\n\n# Kept").commit
    finally:
        project.write({"done": ""})
    assert (commit.subject, commit.body, commit.refs) == ("--amend é", "# Kept", ["HEAD", "main"])
    assert list(diff(api, project, "COMMIT", commit=commit.id)) == ["*.py"]
    assert refusal(diff, api=api, project=project, scope="COMMIT", commit="--output=x").startswith("NOT_FOUND")


def test_every_kind_of_change(api, project):
    odd = 'a "b"\n\\ b/' + os.fsdecode(b"\xe9")
    files = {"old name": LINES, "edited": "a\n\nb\n", "gone": "x\n", "image": b"\0", "script": "", "swap": "file\n"}
    project.init(files | {"touched": "same\n", odd: "1\n"})
    project.git("mv", "old name", "new name")
    (project / "gone").unlink()
    (project / "swap").unlink()
    (project / "script").chmod(0o755)
    os.utime(project / "touched", (1, 1))
    project.write({"edited": "a\n\ndiff --git a/x b/x\n", "image": b"\0\1", "swap": Path("edited"), odd: "2\n"})
    project.write({"empty": "", "large": ("x" * 99 + "\n") * 50_000})
    Checkout(project / "nested").init()
    index = (project / ".git/index").read_bytes()

    status, patches = api.GetGitStatus(root=project.root), diff(api, project)
    odd = odd[:-1] + "\uefe9"
    unstaged = dict.fromkeys(("edited", "image", "script", "swap", odd), "modified") | {"gone": "deleted"}
    unstaged |= dict.fromkeys(("empty", "large", "nested/"), "untracked")
    assert kinds(status.unstaged) == unstaged == kinds(p.change for p in diff(api, project, "UNSTAGED").values())
    assert kinds(patch.change for patch in patches.values()) == unstaged | {"new name": "renamed"}
    assert [(change.old_path, change.path) for change in status.staged] == [("old name", "new name")]
    assert [(change.added, change.removed) for change in status.unstaged if change.path == "edited"] == [(1, 1)]
    assert patches["edited"].hunks == "@@ -1,3 +1,3 @@\n a\n \n-b\n+diff --git a/x b/x\n"
    assert patches["swap"].hunks == "@@ -1 +0,0 @@\n-file\n@@ -0,0 +1 @@\n+edited\n\\ No newline at end of file\n"
    assert (patches["script"].old_mode, patches["script"].new_mode) == ("100644", "100755")
    assert patches["image"].change.binary and not patches["image"].hunks
    assert patches["large"].truncated and 0 <= 4 * limits.MIB - len(patches["large"].hunks) <= 100
    assert [p.hunks for p in diff(api, project, paths=[odd], context_lines=0).values()] == ["@@ -1 +1 @@\n-1\n+2\n"]
    assert (project / ".git/index").read_bytes() == index
    assert not api.GetGitStatus(root=project.root, branch_only=True).unstaged

    before = project.contents()
    api.StageFiles(root=project.root, paths=["old name", "new name", "gone", odd])
    assert kinds(api.GetGitStatus(root=project.root).staged).keys() == {"new name", "gone", odd}
    api.StageFiles(root=project.root, paths=["old name", "new name"], unstage=True)
    assert kinds(api.GetGitStatus(root=project.root).staged).keys() == {"gone", odd}
    assert project.contents() == before


def test_a_merge_with_conflicts_in_a_worktree(api, project, refusal):
    project.init({"both": "base\n", "dropped": "base\n"})
    introduce(project)
    project.git("worktree", "add", "-q", "-b", "side", "../side")
    side = Checkout(project / "../side")
    (side / "dropped").unlink()
    side.commit({"both": "ours\n"})
    project.commit({"both": "theirs\n", "dropped": "theirs\n", "clean": "new\n"})
    side.git("merge", "main", check=False)
    api.StageFiles(root=side.root, unstage=True)

    status = api.GetGitStatus(root=side.root)
    expected = {"both": "conflicted", "dropped": "conflicted", "clean": "untracked"}
    assert (status.branch, status.operation, kinds(status.unstaged)) == ("side", "merge", expected)
    for scope in ("UNSPECIFIED", "UNSTAGED"):
        patches = diff(api, side, scope)
        assert kinds(patch.change for patch in patches.values()) == expected
        assert "+<<<<<<<" in patches["both"].hunks
    assert not diff(api, side, "STAGED")
    assert "unmerged" in refusal(api.CreateCommit, root=side.root, message="Merge")
    api.StageFiles(root=side.root, allow_markers=True)
    merge = api.CreateCommit(root=side.root, message="Merge", allow_markers=True).commit
    assert len(merge.parents) == 2 and diff(api, side, "COMMIT", commit=merge.id).keys() == expected.keys()
    assert "already" in refusal(api.SwitchBranch, root=side.root, name="main")


def test_a_submodule_is_one_change(api, project, tmp_path):
    library = Checkout(tmp_path / "library").init({"code.py": "needle\n"})
    project.init({"a": ""}).git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    project.commit({})
    head = Checkout(project / "lib").commit({"code.py": "needle 2\n"})
    assert kinds(api.GetGitStatus(root=project.root).unstaged) == {"lib": "modified"}
    assert f"+Subproject commit {head}" in diff(api, project)["lib"].hunks
    assert api.GetGitStatus(root=f"{project.root}/lib").head == head
    assert api.FindFiles(root=project.root, query="code").paths == ["lib/code.py"]
    assert [match.path for match in api.SearchFiles(root=project.root, query="needle").matches] == ["lib/code.py"]


def test_branches_and_the_graph(api, project, refusal, tmp_path):
    origin = Checkout(tmp_path / "origin").init({"a": "1\n", ".gitignore": "*.env\n"})
    origin.git("switch", "-qc", "topic")
    origin.commit({".gitignore": "", "local.env": "theirs", "place.env": "a file", "a": "2\n"}, "Topic")
    origin.git("switch", "-q", "main")
    project.git("clone", "-q", origin.root, ".")
    root, ahead = project.root, project.commit({"b": ""}, "Ahead")
    project.git("tag", "-am", "First", "v1")
    project.git("update-ref", "refs/truss/other", project.git("commit-tree", "-m", "Private", "HEAD^{tree}"))
    status = api.GetGitStatus(root=root, branch_only=True)
    assert (status.upstream, status.ahead, status.behind) == ("origin/main", 1, 0)
    branches = [(branch.name, branch.current, branch.remote) for branch in api.ListBranches(root=root).branches]
    assert branches[0] == ("main", True, False)
    assert set(branches[1:]) == {("origin/main", False, True), ("origin/topic", False, True)}
    first = api.ListCommits(root=root, all_branches=True, page_size=2)
    last = api.ListCommits(root=root, all_branches=True, page_token=first.next_page_token)
    refs = {commit.subject: set(commit.refs) for commit in first.commits}
    assert refs == {"Ahead": {"HEAD", "main", "v1"}, "Topic": {"origin/topic"}}
    assert ([commit.subject for commit in last.commits], last.next_page_token) == (["Change"], "")

    for path in ("local.env", "place.env/inside"):
        project.write({path: "mine"})
        assert path.partition("/")[0] in refusal(api.SwitchBranch, root=root, name="origin/topic")
        assert (project / path).read_text() == "mine"
        (project / path).unlink()
    project.write({"a": "mine"})
    assert "would be overwritten" in refusal(api.SwitchBranch, root=root, name="origin/topic")
    project.write({"a": "1\n"})
    for name in ("--force", "-", "@{-1}", "a b", "", "../x"):
        assert refusal(api.SwitchBranch, root=root, name=name, create=True).startswith("INVALID"), name
    assert refusal(api.SwitchBranch, root=root, name=ahead).startswith("NOT_FOUND")
    for name, branch in (("origin/topic", "topic"), ("main", "main"), ("origin/topic", "topic")):
        api.SwitchBranch(root=root, name=name)
        status = api.GetGitStatus(root=root)
        assert (status.branch, status.upstream) == (branch, f"origin/{branch}")
    project.git("switch", "-q", "--detach", ahead)
    assert (api.GetGitStatus(root=root).branch, api.GetGitStatus(root=root).head) == ("", ahead)
    api.SwitchBranch(root=root, name="new/idea", create=True)
    assert project.git("branch", "--show-current") == "new/idea"


def test_without_git_the_cause_is_named_and_files_still_work(stack, api, project, refusal):
    project.init({"a": ""})
    hidden = (stack.bin / "git").rename(stack.bin / "hidden")
    try:
        assert "not installed" in refusal(api.GetGitStatus, root=project.root)
        assert "not installed" in refusal(api.SwitchBranch, root=project.root, name="main")
        assert [entry.name for entry in api.ListFiles(root=project.root).entries] == ["a"]
        assert api.FindFiles(root=project.root).paths == ["a"]
    finally:
        hidden.rename(stack.bin / "git")


async def test_a_git_that_hangs_is_ended_with_its_hook(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    project.init({"a": ""}).write({"a": "changed"})
    introduce(project)
    project.hook("pre-commit", "echo $$ > pid; exec sleep 600")
    with pytest.raises(TrussError, match="git commit took over 3 s"):
        await Git(project.path, seconds=3).run("commit", "--all", "--message=Never")
    pid = int((project / "pid").read_text())
    wait_for(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie", "the hook to end")
    assert not (project / ".git/index.lock").exists()
