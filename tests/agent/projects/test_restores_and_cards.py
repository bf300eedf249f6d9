"""Where a card's jobs meet checkpoints and the git panel."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agent.projects.chat import Chat
from tests.agent.projects.test_checkpoint_store import content_of, store_of
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2


def chat_of(card):
    session = card.api.GetSession(session_id=card.task.lease.session_id).session
    return Chat(card.stack, session.folder, session.id)


@pytest.mark.slow
def test_a_merged_cards_chat_keeps_its_diff_until_it_is_deleted(stack, api, refusal, tmp_path):
    project = new_project(tmp_path / "project")
    Checkout(stack.home.root).init()  # the folder that is gone then lies in another checkout
    try:
        card = Card.add(stack, project, f"{GOOD_WORK}; echo card words > note").ready()
        chat, folder = chat_of(card), card.worktree.path
        card.merge()
        wait_for(lambda: not folder.exists(), "the worktree to go")
        stack.kill_node()
        stack.start_node()
        (turn,) = chat.checkpoints()
        assert chat.changed() == chat.changed(turn) == {"work.txt", "note"}
        assert "+card words" in stack.trussctl("session", "diff", chat.id).stdout
        assert "is gone" in refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id=turn)
    finally:
        shutil.rmtree(stack.home.root / ".git")

    store = store_of(chat)
    assert b"card words" in content_of(store)
    api.DeleteSession(session_id=chat.id)
    wait_for(lambda: b"card words" not in content_of(store), "the sweep")
    assert not list(store.rglob(f"*{chat.id}*"))


@pytest.mark.slow
def test_a_card_that_is_merged_during_a_turn_is_not_the_turns(stack, tmp_path):
    project = new_project(tmp_path / "project")
    card, chat = Card.add(stack, project, GOOD_WORK).ready(), Chat(stack, project.root)
    with chat.working("touch early", "touch late") as turn:
        card.merge()
    assert chat.changed(turn) == {"early", "late"}
    chat.restore(turn)
    assert (project / "work.txt").read_text() == "good\n" and not project.git("status", "--porcelain")


def test_a_restore_is_refused_while_the_card_is_checked(stack, api, refusal, tmp_path):
    check = f"touch {tmp_path}/begun; until test -e {tmp_path}/done; do sleep 0.05; done"
    project = new_project(tmp_path / "project", {"truss.toml": f'checks = ["{check}"]\n'})
    card = Card.add(stack, project, GOOD_WORK).dispatch()
    wait_for((tmp_path / "begun").exists, "the check to begin")
    chat = chat_of(card)
    (turn,) = chat.checkpoints()
    try:
        refused = refusal(api.RestoreCheckpoint, **chat.place, checkpoint_id=turn)
    finally:
        (tmp_path / "done").touch()
    assert refused.startswith("BUSY") and "being checked" in refused
    assert (card.worktree / "work.txt").exists()
    card.rests(task_pb2.TASK_STATE_REVIEW)
    chat.restore(turn)
    assert not (card.worktree / "work.txt").exists()


@pytest.mark.slow
def test_a_card_waits_to_land_until_a_commit_in_the_checkout_is_made(stack, api, tmp_path):
    project = new_project(tmp_path / "project")
    card = Card.add(stack, project, GOOD_WORK).ready()
    hook = project / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/begun; until test -e {tmp_path}/done; do sleep 0.05; done\n")
    hook.chmod(0o755)
    project.write({"mine.txt": "mine\n"})
    project.git("add", "mine.txt")
    with ThreadPoolExecutor() as threads:
        committing = threads.submit(api.CreateCommit, root=project.root, message="Mine")
        try:
            wait_for((tmp_path / "begun").exists, "the hook to begin")
            card.complete()
            wait_for(lambda: card.task.state in (task_pb2.TASK_STATE_LANDING, task_pb2.TASK_STATE_COMPLETE), "landing")
            api.GetReview(task_id=card.id)  # it takes the node longer than a landing that does not wait
        finally:
            (tmp_path / "done").touch()
        mine = committing.result().commit.id
    task = card.rests(task_pb2.TASK_STATE_COMPLETE)
    assert project.git("log", "-1", "--format=%P", "main").split() == [mine, task.verification.commit]
    assert not project.git("status", "--porcelain")
