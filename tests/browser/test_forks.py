"""Forking at an earlier turn, and coming back from a harness's own terminal."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.harnesses.rigs.mm import MmRig
from tests.harnesses.test_elsewhere import HandedOut
from tests.support.cards import doing, new_project
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def test_a_fork_at_an_earlier_turn_is_given_its_files_and_a_title(ui, tmp_path):
    api = ui.stack.api
    source = ChatPage.on_fake_agent(ui, new_project(tmp_path / "shop").root)
    for number in "12":
        api.wait_turn(api.SendPrompt(session_id=source.id, text=doing(f"echo {number} > file")).turn)

    ui.command("Fork to a harness")
    expect(ui.dialog.get_by_label("Files")).to_have_count(0)
    ui.dialog.get_by_label("Keep up to").select_option("1")
    expect(ui.dialog.get_by_label("Files")).to_have_value("worktree")
    ui.dialog.get_by_label("Title").fill("The other way")
    ui.check_accessibility()
    ui.submit("Fork")

    expect(ui.page.get_by_text("with the files as turn 1 left them")).to_be_visible()
    (fork,) = [session for session in api.ListSessions().sessions if session.forked_from == source.id]
    file = Path(fork.folder, "file")
    assert fork.title == "The other way" and wait_for(lambda: file.exists() and file.read_text(), "its files") == "1\n"


def test_opening_a_chat_shows_the_turns_taken_in_its_own_terminal(bare_stack, model, open_workspace):
    rig = MmRig(bare_stack, model)
    bare_stack.start()
    chat = HandedOut(rig)
    said = chat.take_turn_there()

    page = ChatPage(open_workspace(bare_stack), chat.id)

    expect(page.replies.last).to_have_text(said)
    expect(page.log.get_by_text("In its own terminal")).to_have_count(1)
