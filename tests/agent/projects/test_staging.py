"""Staging lines, discarding, amending, and what git's panel holds back."""

import random
from pathlib import Path

import pytest

from tests.agent.projects.chat import Chat
from tests.agent.projects.test_git import LINES, diff, introduce


def changed_lines(api, project, path, scope="UNSTAGED"):
    """As StageLines takes them."""
    lines = []
    for row in diff(api, project, scope)[path].hunks.split("\n"):
        if row.startswith("@@"):
            before, after = (abs(int(side.split(",")[0])) for side in row.split()[1:3])
        elif row[:1] in (" ", "+", "-"):
            if row[0] != " ":
                lines.append({"removed": row[0] == "-", "number": before if row[0] == "-" else after, "text": row[1:]})
            before, after = before + (row[0] != "+"), after + (row[0] != "-")
    return lines


def move(api, project, path, *texts, unstage=False, **fields):
    lines = changed_lines(api, project, path, "STAGED" if unstage else "UNSTAGED")
    chosen = [line for line in lines if line["text"].rstrip() in texts]
    api.StageLines(root=project.root, path=path, lines=chosen, unstage=unstage, **fields)


def staged(project, path):
    project.git("checkout-index", "--force", "--prefix=.git/staged/", path)
    return (project / ".git/staged" / path).read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "chosen", "result"),
    [
        (b"a\nb\nc\n", b"A\nB\nC\n", "a A c C", b"A\nb\nC\n"),
        (b"a\nb\n", b"A\nB\n", "A B", b"a\nb\nA\nB\n"),
        (b"a\nb", b"a\nB\nC", "C", b"a\nb\nC"),
        (b"a\r\ncaf\xe9\r\n", b"A\r\nth\xe9\r\n", "caf\ufffd th\ufffd", b"a\r\nth\xe9\r\n"),
        (b"-- a\n@@ b\n", b"\\ A\n@@ b\n++ c\n", "\\_A", b"-- a\n\\ A\n@@ b\n"),
    ],
)
def test_only_the_chosen_lines_are_staged(api, project, old, new, chosen, result):
    project.init({"é *": old}).write({"é *": new})
    move(api, project, "é *", *(text.replace("_", " ") for text in chosen.split()))
    assert (staged(project, "é *"), (project / "é *").read_bytes()) == (result, new)


def test_lines_moved_in_any_order_end_as_the_whole_file_would(api, project):
    chance = random.Random(16)
    project.init({"a": LINES})
    for _ in range(3):
        new = "".join(chance.choice([line, line, "", f"new {line}", line * 2]) for line in LINES.splitlines(True))
        project.write({"a": new})
        for scope, end in (("UNSTAGED", new), ("STAGED", LINES)):
            while "a" in diff(api, project, scope):
                lines = changed_lines(api, project, "a", scope)
                some = chance.sample(lines, (len(lines) + 1) // 2)
                api.StageLines(root=project.root, path="a", lines=some, unstage=scope == "STAGED")
            assert staged(project, "a").decode() == end


def test_lines_of_new_deleted_and_renamed_files(api, project, refusal):
    project.init({"gone": "x\ny\n", "old": LINES}).write({"new": "one\ntwo\n", "link": Path("old")})
    (project / "new").chmod(0o755)
    (project / "gone").unlink()
    move(api, project, "new", "two")
    assert staged(project, "new") == b"two\n" and project.git("ls-files", "--stage", "new").startswith("100755")
    move(api, project, "new", "two", unstage=True)
    move(api, project, "gone", "x", "y")
    assert project.git("ls-files") == "old"
    move(api, project, "gone", "y", unstage=True)
    assert staged(project, "gone") == b"y\n"
    project.git("mv", "old", "moved")
    project.write({"moved": f"first\n{LINES}last\n"})
    project.git("add", "moved")
    move(api, project, "moved", "first", unstage=True, old_path="old")
    assert staged(project, "moved").decode() == f"{LINES}last\n"

    shown = changed_lines(api, project, "new")
    project.write({"new": "one\nunseen\n"})
    assert refusal(api.StageLines, root=project.root, path="new", lines=shown).startswith("CHANGED_MEANWHILE")
    link = changed_lines(api, project, "link")
    assert refusal(api.StageLines, root=project.root, path="link", lines=link).startswith("UNSUPPORTED")
    assert project.git("ls-files").split() == ["gone", "moved"]


def test_each_kind_of_discard_is_undone_exactly(api, project, refusal):
    root = project.root
    project.init({"edited": "1\n", "in/gone": "g\n", "link": Path("edited"), ".gitignore": "ignored\n"})
    project.write({"edited": "staged\n", "ignored": "i"})
    project.git("add", "edited")
    clean = project.contents()
    for name in ("in/gone", "link"):
        (project / name).unlink()
    project.write({"edited": b"\xff\0", "new/file": "n", "link": Path("nowhere")})
    (project / "edited").chmod(0o700)
    before = project.contents()
    paths = ["edited", "in/gone", "link", "new/file"]
    for path in paths:
        api.DiscardChanges(root=root, path=path)
    assert project.contents() == clean
    for path in ("edited", "ignored", "in", ".git/config", "../outside", ""):
        refusal(api.DiscardChanges, root=root, path=path)
    discards = api.GetGitStatus(root=root).discards
    assert [discard.path for discard in discards] == paths[::-1] and project.contents() == clean
    for discard in discards:
        api.UndoDiscard(root=root, discard_id=discard.id)
        assert refusal(api.UndoDiscard, root=root, discard_id=discard.id).startswith("NOT_FOUND")
    assert project.contents() == before and not api.GetGitStatus(root=root).discards


def test_a_discard_and_its_undoing_lose_nothing_else(api, project, refusal):
    root = project.root
    project.init({"a": LINES, "folder/b": "b\n"}).write({"a": f"mine\n{LINES}"})
    discard = api.DiscardChanges(root=root, path="a").discard
    project.write({"a": f"theirs\n{LINES}"})
    message = refusal(api.UndoDiscard, root=root, discard_id=discard.id)
    assert message.startswith("FILE_CHANGED") and Path(message.split()[-1][:-1]).read_text() == f"mine\n{LINES}"
    project.write({"a": f"{LINES}theirs\n"})
    api.UndoDiscard(root=root, discard_id=discard.id)
    assert (project / "a").read_text() == f"mine\n{LINES}theirs\n"

    project.git("rm", "--quiet", "folder/b")
    project.git("reset", "--quiet")
    project.write({"folder": "now a file"})
    refusal(api.DiscardChanges, root=root, path="folder/b")
    assert (project / "folder").read_text() == "now a file" and not api.GetGitStatus(root=root).discards


def test_an_amendment_replaces_only_the_commit_that_was_seen(api, project, refusal):
    root, message = project.root, "Subject\n\n" + "A long body.\n" * 1000 + "End"
    introduce(project.init({"a": "1\n"}))
    project.commit({"a": "2\n"}, message)
    last = api.GetLastCommit(root=root)
    assert (last.message, last.pushed_to) == (message, "")
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert api.GetLastCommit(root=root).pushed_to == "origin/main"
    api.CreateCommit(root=root, message="Reworded", amend=last.id)
    assert refusal(api.CreateCommit, root=root, message="Again", amend=last.id).startswith("BRANCH_MOVED")
    assert project.git("log", "--format=%s") == "Reworded\nChange"


def test_conflict_markers_are_held_back_and_the_merge_has_its_message(api, project, refusal):
    root, manual = project.root, "Heading\n=======\n<<<<<<< as git writes it\n"
    introduce(project.init({"a": "1\r\n", "manual": manual}))
    project.git("switch", "--quiet", "--create", "topic")
    project.commit({"a": "theirs\r\n"})
    project.git("switch", "--quiet", "main")
    project.commit({"a": "ours\r\n"})
    project.git("merge", "topic", check=False)
    project.write({"manual": f"{manual}More\n"})
    assert api.GetGitStatus(root=root).prepared_message == "Merge branch 'topic'"
    assert refusal(api.StageFiles, root=root).startswith("CONFLICT_MARKERS: There are conflict markers in a.")
    assert "conflicts" in refusal(api.DiscardChanges, root=root, path="a")
    api.StageFiles(root=root, allow_markers=True)
    assert "markers in a." in refusal(api.CreateCommit, root=root, message="Merge")
    api.CreateCommit(root=root, message="Merge", allow_markers=True)
    project.write({"a": "settled\r\n"})
    api.StageFiles(root=root)
    api.CreateCommit(root=root, message="Settle")
    assert api.GetGitStatus(root=root).prepared_message == ""


def test_under_a_turn_a_switch_is_held_back_and_a_discard_is_not_the_chats(stack, api, project, refusal):
    project.init({"a": "1\n"}).write({"a": "2\n"})
    project.git("branch", "other")
    chat = Chat(stack, project.root)
    with chat.working("touch mine") as turn:
        assert refusal(api.SwitchBranch, root=project.root, name="other").startswith("WORK_AT_RISK")
        api.DiscardChanges(root=project.root, path="a")
    assert chat.changed(turn) == {"mine"} and project.git("branch", "--show-current") == "main"
    api.SwitchBranch(root=project.root, name="other")
