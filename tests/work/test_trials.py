"""A worktree's changes are tried in the checkout, beside the person's own edits."""

import pytest

from truss_api.errors import Reason, TrussError
from truss_api.v1.work_pb2 import WORK_STATE_DROPPED

LINES = "".join(f"{number}\n" for number in range(1, 10))
WORK = "echo good > work.txt; sed s/1/one/ a.txt > b; mv b a.txt"


@pytest.fixture
def project(project):
    project.commit({"a.txt": LINES, "gone.txt": "gone\n", "run.sh": "true\n"})
    project.write({"a.txt": LINES.replace("9", "mine"), "notes.md": "mine"})
    return project


def put_in(chat):
    return chat.api.TryWork(worktree_id=chat.id)


def take_out(chat):
    return chat.api.TryWork(worktree_id=chat.id, take_out=True)


def refusal(step, chat):
    before = chat.project.contents()
    with pytest.raises(TrussError) as raised:
        step(chat)
    assert chat.project.contents() == before
    return raised.value


def test_changes_go_in_are_brought_up_to_date_and_come_out(start, project):
    before = project.contents()
    chat = start(WORK, "git rm -q gone.txt; git commit -qm Remove", "chmod +x run.sh; ln -s a.txt 'a link'")
    tried = put_in(chat)
    assert tried.work.tried and tried.paths == ["a link", "a.txt", "gone.txt", "run.sh", "work.txt"]
    assert (project / "a link").read_text() == LINES.replace("9", "mine").replace("1", "one")
    assert not (project / "gone.txt").exists() and (project / "run.sh").stat().st_mode & 0o100

    put_in(chat.run("rm work.txt; echo later > later.txt"))
    assert (project / "later.txt").exists() and not (project / "work.txt").exists()

    project.git("add", "later.txt")
    project.write({"a.txt": (project / "a.txt").read_text().replace("5", "five")})
    assert not take_out(chat).work.tried
    assert (project / "a.txt").read_text() == LINES.replace("9", "mine").replace("5", "five")
    assert project.contents() | {"a.txt": before["a.txt"]} == before
    assert project.git("diff", "--cached") == ""
    assert refusal(take_out, chat).reason == Reason.MOVE_REFUSED


def test_a_clash_either_way_changes_nothing(start, project):
    chat = start(WORK, "echo theirs > notes.md")
    assert "notes.md" in refusal(put_in, chat).message and not chat.work.tried

    put_in(chat.run("rm notes.md"))
    project.write({"work.txt": "edited in the checkout\n"})
    assert "work.txt" in refusal(take_out, chat).message and chat.work.tried


@pytest.mark.slow
def test_landing_and_dropping_take_them_out_first(api, start, project):
    project.git("restore", "a.txt")
    dropped, merged = start("echo no > dropped.txt"), start(WORK)
    put_in(dropped)
    put_in(merged)
    api.DropWork(worktree_id=dropped.id)
    assert not dropped.rests(WORK_STATE_DROPPED).tried and not (project / "dropped.txt").exists()
    assert not merged.merge().tried
    assert project.git("status", "--short") == "?? notes.md" and (project / "work.txt").exists()


@pytest.mark.slow
def test_line_endings_hold_and_what_the_person_had_or_committed_stays(start, project):
    project.write({".gitattributes": "*.bat eol=crlf\n", "go.bat": "1\r\n2\r\n"})
    project.commit({})
    project.write({"same.txt": "same\n"})
    chat = start(r"printf '1\r\n2\r\n3\r\n' > go.bat", "echo same > same.txt; echo kept > kept.txt")
    put_in(chat)
    assert (project / "go.bat").read_bytes() == b"1\r\n2\r\n3\r\n"
    project.git("add", "kept.txt")
    project.git("commit", "-m", "Keep it")
    assert take_out(chat).paths == ["go.bat"]
    assert project.git("status", "--short") == "?? same.txt"
