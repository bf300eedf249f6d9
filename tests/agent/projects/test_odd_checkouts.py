"""Files, the git panel and checkpoints in odd places, and in checkouts that are in odd states."""

import os

import pytest

from tests.agent.projects.chat import Chat
from tests.support.checkout import Checkout

NOT_UTF8 = os.fsdecode(b"caf\xe9")


def with_identity(project):
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    return project


def work_in(stack, project):
    """Edits, finds, stages, commits, branches and restores."""
    api, root = stack.api, project.root
    assert api.ResolveFolder(path=root).project_root == root
    api.WriteFile(root=root, path="saved", text="needle\n")
    assert list(api.FindFiles(root=root, query="saved").paths) == ["saved"]
    assert [match.path for match in api.SearchFiles(root=root, query="needle").matches] == ["saved"]
    assert [each.patch.change.path for each in api.ReadGitDiff(root=root)] == ["saved"]
    api.StageFiles(root=root)
    api.CreateCommit(root=root, message="Save")
    api.SwitchBranch(root=root, name="other", create=True)
    assert api.GetGitStatus(root=root).branch == "other"
    before, chat = project.contents(), Chat(stack, root)
    turn = chat.run("rm saved; touch made")
    assert chat.changed(turn) == {"saved", "made"} and not chat.notices()
    chat.restore(turn)
    assert project.contents() == before


def test_a_newline_or_a_colon_in_the_projects_path(stack, tmp_path):
    work_in(stack, with_identity(Checkout(tmp_path / 'new\nline:"\\' / "ends\n").init({"a": ""})))


def test_a_worktree_of_a_repository_whose_path_is_not_utf8(stack, tmp_path):
    repository = with_identity(Checkout(tmp_path / NOT_UTF8).init({"a": ""}))
    repository.git("worktree", "add", "--quiet", "../plain")
    work_in(stack, Checkout(tmp_path / "plain"))


def test_a_folder_whose_path_is_not_utf8_is_refused_with_the_cure(stack, api, refusal, tmp_path):
    project = Checkout(tmp_path / NOT_UTF8).init({"a": ""})
    (tmp_path / "link").symlink_to(project.path)
    refusals = [
        refusal(api.CreateSession, harness="fake", folder=str(tmp_path / "link")),
        stack.trussctl("run", "-H", "fake", "Hello", cwd=project.path, check=False).stderr,
    ]
    for refused in refusals:
        assert "caf\\xe9, since its path is not UTF-8. Rename it" in refused


def test_an_empty_git_folder_makes_no_checkout(stack, api, project):
    (project / ".git").mkdir()
    inner = Checkout(project / "inner")
    assert api.ResolveFolder(path=inner.root).project_root == inner.root
    chat = Chat(stack, inner.root)
    chat.run("touch made")
    assert not chat.notices()


@pytest.mark.parametrize("change", ["stage", "unstage", "commit", "switch"])
def test_a_stale_lock_is_named_and_holds_no_checkpoint_up(stack, api, project, refusal, change):
    with_identity(project.init({"a": "1"})).git("branch", "other")
    project.commit({"b": "1"})
    project.write({"a": "2", "new": ""})
    project.git("add", "a")
    project.write({".git/index.lock": ""})
    method, fields = {
        "stage": (api.StageFiles, {}),
        "unstage": (api.StageFiles, {"unstage": True}),
        "commit": (api.CreateCommit, {"message": "Change"}),
        "switch": (api.SwitchBranch, {"name": "other"}),
    }[change]
    refused = refusal(method, root=project.root, **fields)
    assert str(project / ".git/index.lock") in refused and "hook" not in refused and "delete" in refused.lower()
    assert {each.patch.change.path for each in api.ReadGitDiff(root=project.root)} == {"a", "new"}
    chat = Chat(stack, project.root)
    chat.restore(chat.run("rm a"))
    assert (project / "a").read_text() == "2"


@pytest.mark.slow
@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout(stack, api, project, index):
    with_identity(project.init({"in/a": "1", "out/b": "1", "far/c": "1"}))
    project.git("config", "core.splitIndex", "false")  # git cannot have both
    project.git("sparse-checkout", "set", index, "in")
    work_in(stack, project)
    assert not api.FindFiles(root=project.root, query="out/b").paths

    chat = Chat(stack, project.root)
    turn = chat.run("git sparse-checkout set far; mkdir out; echo 1 > out/new")
    assert chat.changed(turn) == {"out/new"}
    assert chat.plan(turn) == chat.plan(turn, all=True) == (["out/new"], [], [])
    api.StageFiles(root=project.root, paths=["out/new"])
    api.StageFiles(root=project.root)
    assert project.git("status", "--porcelain") == "A  out/new"
    api.StageFiles(root=project.root, unstage=True)
    assert project.git("status", "--porcelain", "--untracked-files=all") == "?? out/new"
