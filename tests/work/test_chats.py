"""What a worktree and its chats do to each other."""

from pathlib import Path

import pytest

from tests.support.cards import GOOD_WORK, Card, doing
from tests.support.refusal import refused
from tests.support.waiting import wait_for
from truss_api.errors import Reason
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED, TURN_STATE_FAILED, TURN_STATE_QUEUED


def gate(path):
    return f"until [ -e {path} ]; do sleep 0.05; done"


def test_a_chat_stays_a_conversation_until_its_checks_are_asked_for(start, api, project):
    chat = start(GOOD_WORK)
    work = chat.until(lambda work: work.status.file_count, "its change to show")
    assert (work.state, work.next_step, chat.evidence) == (pb.WORK_STATE_OPEN, pb.NEXT_STEP_CHECK, [])
    assert project.git("rev-parse", work.branch) == project.git("rev-parse", "main")
    assert [turn.prompt.text for turn in api.ListTurns(session_id=chat.chat_id).turns] == [doing(GOOD_WORK)]
    assert not (project / "work.txt").exists()
    assert api.ListProjects().projects[-1].prefers_worktrees


def test_the_first_prompt_waits_for_the_set_up(start, api, project, tmp_path):
    project.commit({"truss.toml": f'setup = "{gate(tmp_path / "go")}; touch made.local"\n'})
    chat = start()
    turn = chat.send("test -e made.local")
    assert (api.turn(turn).state, chat.work.state) == (TURN_STATE_QUEUED, pb.WORK_STATE_PREPARING)
    (tmp_path / "go").touch()
    assert api.wait_turn(turn).state == TURN_STATE_COMPLETED


def test_a_prompt_to_a_worktree_that_cannot_be_made_fails_and_the_next_tries_again(start, api, project):
    chat = start()
    chat.rests(pb.WORK_STATE_OPEN)
    api.DropWork(worktree_id=chat.id)
    chat.rests(pb.WORK_STATE_DROPPED)
    project.git("branch", "--move", "main", "trunk")
    failed = api.wait_turn(chat.send(GOOD_WORK))
    assert failed.state == TURN_STATE_FAILED and "main" in failed.error
    assert doing(GOOD_WORK) in [item.text for item in api.items(chat.chat_id)]

    project.git("branch", "--move", "trunk", "main")
    assert (chat.run(GOOD_WORK).worktree / "work.txt").exists()


@pytest.mark.slow
def test_forks_and_other_chats_share_it_and_any_prompt_takes_it_back(start, api):
    chat = start(GOOD_WORK)
    fork = api.ForkSession(session_id=chat.chat_id).session
    other = start(worktree_id=chat.chat_id, title="Look it over")
    assert {fork.worktree_id, other.id} == {chat.id}
    assert list(chat.work.session_ids) == [chat.chat_id, fork.id, other.chat_id]

    shown = chat.check().verification.commit
    other.run("touch more.txt")
    with refused(Reason.MOVE_REFUSED, "trussctl worktree check"):
        api.MergeWork(worktree_id=chat.id, commit=shown)
    assert chat.merge().verification.file_count == 2


@pytest.mark.slow
def test_the_folder_outlasts_a_merge_until_its_last_chat_is_put_away(start, api, project):
    chat = start(GOOD_WORK)
    folder = Path(chat.merge().folder)
    project.commit({"news.txt": ""})
    chat.run("test -e news.txt", "touch next.txt")
    assert chat.merge().verification.file_count == 1 and folder.is_dir()

    chat.archive()
    assert chat.until(lambda work: not work.folder, "its folder to go") and not folder.exists()
    assert chat.id not in [each.id for each in api.ListWork().worktrees]


@pytest.mark.slow
def test_a_chat_becomes_a_card_and_is_sent_back_in_the_same_conversation(start, api, shared_stack, project):
    chat = start(GOOD_WORK, title="Round refunds")
    card = Card(shared_stack, project, api.CreateTask(session_id=chat.chat_id, draft={"checks": ["true"]}).task.id)
    assert (card.id, card.rests(task_pb2.TASK_STATE_REVIEW).title) == (chat.id, "Round refunds")
    with refused(Reason.MOVE_REFUSED, "a card already"):
        api.CreateTask(session_id=chat.chat_id)

    before = card.task.verification
    api.SendWorkBack(worktree_id=chat.id, note="Say why.")
    card.checked_again(before)
    assert card.task.lease.session_id == chat.chat_id and "Say why." in card.prompts[-1]
    card.merge()
    assert not api.GetSession(session_id=chat.chat_id).session.archived

    chat.run("echo poor > work.txt")
    assert chat.chat_id in [each.session_id for each in api.ListFeed(page_size=200).entries if not each.resolved]
    assert "grep -q good" in chat.check(pb.WORK_STATE_OPEN).failure.text
    assert list(card.task.checks) == ["true"]


@pytest.mark.slow
def test_the_inbox_says_how_the_checks_came_out(start, api):
    def standing():
        entries = api.ListFeed(page_size=200).entries
        return [each.title for each in entries if each.session_id == chat.chat_id and not each.resolved]

    chat = start("echo bad > work.txt")
    chat.check(pb.WORK_STATE_OPEN)
    assert "Checks failed on main too" in standing()
    chat.run(GOOD_WORK).check()
    assert "Ready to merge" in standing() and "Checks failed on main too" not in standing()
    chat.merge()
    assert "Ready to merge" not in standing()


def test_a_deleted_chat_leaves_its_work_but_not_its_title(start, api):
    chat = start(GOOD_WORK, title="Private words", branch="refunds")
    api.DeleteSession(session_id=chat.chat_id)
    work = chat.until(lambda work: not work.session_ids, "the chat to go")
    assert work.title == "refunds" and (chat.worktree / "work.txt").exists()


def test_a_chat_shows_the_command_that_it_runs(start, api, tmp_path):
    chat = start(session={"approval_mode": "APPROVAL_MODE_ALL"})
    turn = chat.send({"shell": gate(tmp_path / "go")})
    wait_for(lambda: api.GetSession(session_id=chat.chat_id).session.activity.startswith("until"), "the command")
    (tmp_path / "go").touch()
    api.wait_turn(turn)
    assert not api.GetSession(session_id=chat.chat_id).session.activity
