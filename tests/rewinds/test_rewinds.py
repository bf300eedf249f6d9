"""The conversation and the files of a chat in the checkout."""

from pathlib import Path

import pytest

from tests.rewinds.chat import RECALL, Chat, writing
from tests.support.cards import doing
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1 import session_pb2, turn_pb2
from truss_api.v1.approval_pb2 import APPROVAL_STATE_LAPSED
from truss_api.v1.work_pb2 import WORK_STATE_OPEN

A, B, C, D = map(writing, "abcd")
TOLD_OF_FILES = "the files did not all go back"


def made(project):
    return "".join(name for name in "abcd" if (project / name).exists())


def test_an_edit_takes_back_the_later_turns_and_their_files_and_a_return_brings_them_back(start, project):
    chat = start(A, B, C)
    project.write({"notes.md": "mine"})
    before, native_id = [(item.id, item.text) for item in chat.items()], chat.session.native_id
    plan = chat.plan(2)
    assert (plan.turn.prompt.text, plan.turn_count, plan.native) == (B, 2, True)
    assert [file.path for file in plan.files.files] == ["b", "c"]

    done = chat.rewind(2, D)
    chat.finish(done.turn)
    assert (done.turn.number, done.rewind.first_turn, done.rewind.turn_count, done.effect.file_count) == (2, 2, 2, 2)
    assert (made(project), (project / "notes.md").read_text()) == ("ad", "mine")
    first, *later = chat.recall()
    assert (first.endswith(A), later) == (True, [D])
    assert chat.prompts() == [A, D, RECALL]
    assert chat.prompts(done.rewind.id) == [B, C]
    assert "made c" in [item.text for item in chat.items(done.rewind.id)]
    export = b"".join(piece.data for piece in chat.api.ExportSession(session_id=chat.id, format="EXPORT_FORMAT_JSONL"))
    assert b"made a" in export
    assert b"made b" not in export
    hits = chat.api.SearchItems(text="made c", phrase=True, filter={"session_id": chat.id}).hits
    assert {hit.rewind_id for hit in hits} == {done.rewind.id}

    since = chat.go_back(done.rewind).rewind
    assert [(item.id, item.text) for item in chat.items()] == before
    assert (made(project), chat.session.native_id) == ("abc", native_id)
    assert chat.recall()[1:] == [B, C]
    assert (chat.rewinds, chat.prompts(since.id)) == ([since], [D, RECALL])
    with refused(Reason.CHANGED_MEANWHILE, "already"):
        chat.go_back(done.rewind)


@pytest.mark.slow
def test_a_harness_that_cannot_cut_is_told_the_earlier_turns_alone(start):
    chat = start("first words", "second words", harness="plain")
    assert not chat.plan(2).native
    done = chat.rewind(2, "third words")
    said = chat.finish(done.turn)
    assert "first words" in said
    assert "second" not in said
    assert "taking over" not in said
    said = chat.finish(chat.rewind(2, "fourth words").turn)
    assert said.count("User: first words") == 1
    assert "third" not in said

    chat.go_back(done.rewind)
    assert chat.run("fifth words") == "echo: fifth words"


@pytest.mark.slow
def test_trying_again_on_another_harness_or_model_and_returning(start):
    chat = start("first words")
    attachment = chat.api.PutAttachment(session_id=chat.id, name="a.txt", data=b"attached").attachment
    chat.run("second words", attachments=[attachment])
    on_model = chat.rewind(2, prompt={}, model="large")
    assert (on_model.turn.prompt.text, list(on_model.turn.attachments)) == ("second words", [attachment])
    assert "first" not in chat.finish(on_model.turn)
    assert chat.session.model == "large"

    with refused(Reason.UNKNOWN_HARNESS):
        chat.rewind(2, prompt={}, harness="nonesuch")
    on_harness = chat.rewind(2, prompt={"dropped_attachments": [attachment.digest]}, harness="plain")
    assert not on_harness.turn.attachments
    assert "first words" in chat.finish(on_harness.turn)
    assert chat.session.harness == "plain"

    chat.go_back(on_model.rewind)
    assert (chat.session.harness, chat.session.model) == ("fake", "small")
    assert len(chat.recall()) == 2


@pytest.mark.slow
def test_a_title_goes_with_the_first_prompt_unless_it_was_chosen(start):
    chat = start("Old idea")
    done = chat.rewind(1, "New idea")
    chat.finish(done.turn)
    assert (chat.session.title, chat.recall()[1:]) == ("New idea", [])
    chat.go_back(done.rewind)
    assert chat.session.title == "Old idea"
    chat.api.UpdateSession(session_id=chat.id, title="Mine")
    chat.api.CloseSession(session_id=chat.id)
    chat.rewind(1)
    assert (chat.session.title, chat.session.state, chat.items()) == ("Mine", session_pb2.SESSION_STATE_CLOSED, [])


@pytest.mark.slow
def test_a_turn_at_work_is_stopped_and_its_approval_and_queue_go_with_it(start, project):
    chat = start(A)
    working = chat.send(doing("echo b > b", {"shell": "echo c > c"}))
    approval = chat.api.wait_approval(chat.id)
    queued = chat.send("waiting words")
    with refused(Reason.INVALID, "still in the queue"):
        chat.rewind(3)
    with refused(Reason.INVALID, "its last is 3"):
        chat.rewind(4)
    with refused(Reason.INVALID, "empty"):
        chat.rewind(2, " ")
    assert chat.session.active_turn_id == working.id

    done = chat.rewind(2, D)
    chat.finish(done.turn)
    assert made(project) == "ad"
    aside = {turn.id: turn.state for turn in chat.turns(done.rewind.id)}
    assert aside == dict.fromkeys([working.id, queued.id], turn_pb2.TURN_STATE_CANCELLED)
    assert "waiting words" in chat.notices(done.rewind.id)
    assert chat.api.GetApproval(approval_id=approval.id).approval.state == APPROVAL_STATE_LAPSED
    assert chat.recall()[1:] == [D]


@pytest.mark.slow
def test_a_retry_rewinds_once_and_another_devices_stale_turn_is_refused(start):
    chat = start(A, B)
    request = {"session_id": chat.id, "point": {"turn_id": chat.turns()[1].id}, "prompt": {"text": C}}
    first = chat.api.RewindSession(request_id="once", **request)
    chat.finish(first.turn)
    again = chat.api.RewindSession(request_id="once", **request)
    assert (again.rewind, again.turn.id) == (first.rewind, first.turn.id)
    with refused(Reason.CHANGED_MEANWHILE, "rewound meanwhile"):
        chat.api.RewindSession(**request)
    assert (chat.prompts(), len(chat.rewinds)) == ([A, C], 1)


@pytest.mark.slow
def test_a_clash_changes_nothing_and_kept_files_are_told_to_the_agent(start, project):
    chat = start(A, doing("echo b > b; echo c > c"))
    project.write({"b": "mine now"})
    before = chat.items()
    with refused(Reason.FILE_CHANGED, "b: "):
        chat.rewind(2, D)
    assert (chat.items(), made(project), chat.session.harness_running) == (before, "abc", True)

    assert TOLD_OF_FILES in chat.finish(chat.rewind(2, "one", files={"kept_paths": ["b"]}).turn)
    assert (made(project), (project / "b").read_text()) == ("ab", "mine now")
    assert TOLD_OF_FILES in chat.finish(chat.rewind(2, "two").turn)
    assert TOLD_OF_FILES not in chat.run("three")

    assert TOLD_OF_FILES in chat.finish(chat.rewind(1, "four", files={"keep": True}).turn)
    assert made(project) == "ab"


@pytest.mark.slow
def test_in_a_shared_folder_only_its_own_changes_go_and_not_under_another_turn(start, project, tmp_path):
    chat, other = start("just talk", A), start(B)
    done, begun = tmp_path / "done", tmp_path / "begun"
    working = other.send(doing(f"touch {begun}", {"wait_for": str(done)}))
    wait_for(begun.exists, "the other turn")
    with refused(Reason.BUSY, "Another chat is at work"):
        chat.rewind(2)
    chat.run("more talk")
    assert chat.rewind(3).rewind.turn_count == 1
    done.touch()
    other.finish(working)
    chat.rewind(2)
    assert made(project) == "b"


@pytest.mark.slow
def test_files_that_no_checkpoint_covers_stay_and_that_is_said(stack, start, project, tmp_path):
    (folder := tmp_path / "no-git").mkdir()
    allowed = {"approval_mode": session_pb2.APPROVAL_MODE_ALL}
    chat = Chat.start(stack, folder, doing({"shell": "echo a > a"}), "just talk", **allowed)
    assert not chat.rewind(2).rewind.remarks
    done = chat.rewind(1, "again")
    assert "not in a git checkout" in done.rewind.remarks[0]
    assert TOLD_OF_FILES in chat.finish(done.turn)
    assert not chat.go_back(done.rewind).effect.remarks

    chat = start(A, B)
    (pruned,) = stack.home.node.glob(f"checkpoints/stores/*/sessions/{chat.id}/{chat.turns()[0].id}.json")
    pruned.unlink()
    assert list(chat.rewind(1).rewind.remarks) == ["There is no checkpoint of turn 1, so what was changed then stays."]
    assert made(project) == "a"


@pytest.mark.slow
def test_a_restore_is_told_again_when_the_prompt_that_told_of_it_is_rewound(start, project):
    chat = start(A)
    session = chat.session
    place = {"host_id": session.host_id, "folder": session.folder, "session_id": chat.id}
    chat.api.RestoreCheckpoint(checkpoint_id=chat.turns()[0].id, **place)
    wait_for(lambda: any(item.checkpoint.restored_id for item in chat.items()), "the restore's row")
    assert "restored" in chat.run("one")
    for words in ("two", "three"):
        assert chat.finish(chat.rewind(2, words).turn).count("restored") == 1
    assert made(project) == ""


@pytest.mark.slow
def test_a_chat_that_has_moved_to_a_worktree_is_told_so_again(start, project):
    chat = start("first words")
    folder = chat.api.MoveToWorktree(session_id=chat.id).session.folder
    chat.run("second words")
    for words in ("one", "two"):
        assert f"moved to {folder}" in chat.finish(chat.rewind(2, words).turn)


@pytest.mark.slow
def test_changes_that_have_just_moved_to_a_worktree_are_taken_back_there(start, project):
    chat = start(A, B)
    moved = chat.api.MoveToWorktree(session_id=chat.id)
    wait_for(lambda: chat.api.GetWork(worktree_id=moved.work.id).work.state == WORK_STATE_OPEN, "its worktree")
    done = chat.rewind(2)
    assert (made(Path(moved.session.folder)), made(project), list(done.effect.remarks)) == ("a", "", [])
    chat.go_back(done.rewind)
    assert (made(Path(moved.session.folder)), made(project)) == ("ab", "")


@pytest.mark.slow
def test_a_commit_in_the_checkout_stays(start, project):
    chat = start(doing("echo a > a; git add a; git commit -qm 'Add a'"))
    head = project.git("rev-parse", "HEAD")
    (remark,) = chat.rewind(1).rewind.remarks
    assert "1 commit stays, since Truss moves no branch in your checkout: “Add a”" in remark
    assert (project.git("rev-parse", "HEAD"), made(project)) == (head, "")


@pytest.mark.slow
def test_the_practices_are_sent_again_where_they_were_cut_away(start, project):
    chat = start(A)
    project.write({"TRUSS.md": "Use tabs."})
    assert "Use tabs." in chat.run("second")
    done = chat.rewind(2, "third")
    assert "Use tabs." in chat.finish(done.turn)
    chat.go_back(done.rewind)
    assert chat.run("fourth") == "echo: fourth"


@pytest.mark.slow
def test_an_edit_that_is_made_after_the_plan_was_cleared_is_not_overwritten(start, project, tmp_path):
    """The rewind ends the chat's processes in between."""
    ready, dying = tmp_path / "ready", "trap 'echo last words > b; exit' TERM"
    chat = start(A, B, doing(f"({dying}; touch {ready}; sleep 600 & wait) > /dev/null 2>&1 &"))
    wait_for(ready.exists, "its command in the background")
    with refused(Reason.FILE_CHANGED, "b: "):
        chat.rewind(1)
    assert (made(project), (project / "b").read_text(), len(chat.prompts())) == ("ab", "last words\n", 3)
