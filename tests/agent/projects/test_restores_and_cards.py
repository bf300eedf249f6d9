"""Where a card's jobs meet checkpoints."""

import shutil

from tests.agent.projects.chat import Chat
from tests.agent.projects.test_checkpoint_store import content_of, store_of
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for


def chat_of(card):
    session = card.api.GetSession(session_id=card.task.lease.session_id).session
    return Chat(card.stack, session.folder, session.id)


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
