"""A chat's worktree in the terminal UI, at 80 by 24 unless it says otherwise."""

import pytest

from tests.clients.tui import open_tui
from tests.support.cards import GOOD_WORK, Card, doing
from truss_api.v1 import work_pb2 as pb


async def ask_where(ui, project):
    await ui.until(lambda: ui.app.store.harnesses, "harnesses")
    await ui.press("ctrl+n")
    await ui.shows("Type to narrow")
    await ui.press(*"fake", "enter")
    await ui.shows("Folder")
    ui.app.focused.value = project.root
    await ui.press("enter")
    await ui.shows("Where it works", "In the checkout", "In a worktree of its own")
    return ui.screen.index("In a worktree of its own") < ui.screen.index("In the checkout")


@pytest.mark.slow
async def test_a_chat_is_started_in_a_worktree_checked_sent_back_and_merged(api, shared_stack, project):
    async with open_tui(shared_stack) as ui:
        worktree_comes_first = await ask_where(ui, project)
        assert not worktree_comes_first
        await ui.press("down", "enter")
        await ui.shows("New worktree")
        await ui.press(*"Mend [b]it", "enter")
        await ui.shows("truss/mend-b-it → main", "No changes yet")
        await ui.send(doing("echo bad > work.txt"))
        await ui.shows("Not checked yet +1 -0 F8: commit and check it")
        await ui.press("f8")
        await ui.shows("Mend [b]it", "+bad", "Enter: commit and check it")
        await ui.press("enter")
        await ui.shows("Checks failed", "✗ grep -q good work.txt", "Enter: have its agent mend that")
        await ui.press("enter")
        await ui.shows("Sent to its agent")
        await ui.press("c")
        await ui.shows("echo: ")
        await ui.send(doing(GOOD_WORK))
        await ui.shows("Not checked yet")
        await ui.press("f8")
        await ui.shows("+good", "Enter: commit and check it")
        await ui.press("m")
        await ui.shows("into main?", "It has passed: grep -q good work.txt")
        assert not (project / "work.txt").exists()
        await ui.press("y")
        await ui.shows("Merged into main")
        assert (project / "work.txt").read_text() == "good\n"

        await ui.press("escape")
        worktree_comes_first = await ask_where(ui, project)
        assert worktree_comes_first


@pytest.mark.slow
async def test_review_lists_a_worktree_which_is_synced_and_squashed(shared_stack, project, start):
    chat = start(GOOD_WORK, title="Squash me")
    project.commit({"news.txt": "news\n"})
    async with open_tui(shared_stack, size=(140, 36)) as ui:
        await ui.shows("Squash me", "Not checked yet +1 -0")
        await ui.click("Board")
        await ui.shows("REVIEW", "Squash me project")
        ui.app.views["board"].cards.choose(chat.id)
        await ui.press("enter")
        await ui.shows("+good")
        await ui.press("s")
        await ui.shows("Synced with main")
        assert (chat.worktree / "news.txt").exists()
        await ui.press("o", *"method", "enter")
        await ui.shows("How it lands")
        await ui.press(*"squash", "enter")
        await ui.shows("Its first line")
        await ui.press("ctrl+u", *"All in one", "enter")
        await ui.shows("Squash", "into main?")
        await ui.press("y")
        await ui.shows("Merged into main")
    assert project.git("log", "-1", "--format=%s").strip() == "All in one"


@pytest.mark.slow
async def test_an_edit_made_while_it_asks_is_not_merged(shared_stack, project, start):
    chat = start(GOOD_WORK)
    async with open_tui(shared_stack, chat.chat_id) as ui:
        await ui.shows("F8: commit and check it")
        await ui.press("f8")
        await ui.shows("+good")
        await ui.press("m")
        await ui.shows("into main?")
        chat.worktree.write({"unseen.txt": "unseen\n"})
        await ui.press("y")
        await ui.shows("+unseen", "Not checked yet")
        await ui.press("o", *"drop", "enter")
        await ui.shows("Its chats are archived")
        await ui.press("y")
        await ui.shows("Dropped")
    chat.rests(pb.WORK_STATE_DROPPED)
    assert not (project / "work.txt").exists()


@pytest.mark.slow
async def test_the_board_has_both_a_merged_card_and_its_worktree_that_went_on(shared_stack, project):
    card = Card.add(shared_stack, project, GOOD_WORK, title="Went on").ready()
    chat_id = card.task.lease.session_id
    card.merge()
    api = shared_stack.api
    api.wait_turn(api.SendPrompt(session_id=chat_id, text=doing("echo more > more.txt")).turn)
    async with open_tui(shared_stack, size=(140, 60)) as ui:
        await ui.click("Board")
        await ui.until(lambda: ui.screen.count(f"{card.id[:4]} Went on") == 2, "both rows")
