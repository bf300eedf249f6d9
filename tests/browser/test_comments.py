"""Review comments, in the browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat

CART = "def total():\n    return 2\n"


@pytest.fixture
def work(shared_stack, project):
    chat = WorktreeChat.start(shared_stack, project, "printf 'def total():\\n    return 2\\n' > src/cart.py")
    yield chat
    shared_stack.api.CloseSession(session_id=chat.chat_id)


def box_on(ui, line):
    return ui.page.get_by_role("textbox", name=f"Your comment on line {line}", exact=True)


def texts_of(ui, owner):
    return [comment.text for comment in ui.stack.api.ListComments(worktree_id=owner).comments]


def prompts_of(work):
    return [turn.prompt.text for turn in work.api.ListTurns(session_id=work.chat_id).turns]


@pytest.mark.slow
def test_a_comment_outlasts_new_lines_and_a_reload_and_is_sent_once(ui, work):
    ui.open("review", task=work.id)
    ui.button("Comment on line 2").click()
    ui.page.keyboard.type("Why two")
    ui.page.keyboard.press("Home")
    work.worktree.write({"src/cart.py": "import tax\n\n" + CART})
    expect(box_on(ui, 4)).to_be_focused()
    ui.page.keyboard.type("So: ")
    ui.check_accessibility()

    ui.page.reload()
    expect(box_on(ui, 4)).to_have_value("So: Why two")
    ui.button("Send to the agent").dblclick()
    expect(box_on(ui, 4)).to_be_hidden()
    _, prompt = prompts_of(work)
    assert prompt.endswith("src/cart.py, line 4:\n\n    return 2\n\nSo: Why two")
    assert not texts_of(ui, work.id)


@pytest.mark.slow
def test_two_devices_that_edit_one_comment_get_a_clash(ui, open_workspace, work):
    phone = open_workspace(ui.stack, phone=True, color_scheme="light")
    for device in (ui, phone):
        device.open("review", task=work.id)
    ui.button("Comment on line 2").focus()
    ui.page.keyboard.press("Enter")
    ui.page.keyboard.type("First.")
    ui.page.keyboard.press("Escape")
    expect(ui.button("Comment on line 2")).to_be_focused()
    expect(box_on(phone, 2)).to_have_value("First.")

    box_on(phone, 2).fill("From the phone.")
    box_on(ui, 2).fill("From the desk.")
    ui.page.keyboard.press("Escape")
    expect(phone.page.locator(".diff-comment").get_by_role("alert")).to_contain_text("From the desk.")
    phone.check_accessibility()
    phone.button("Send to the agent").tap()
    expect(phone.page.get_by_text("Choose which to keep")).to_be_visible()
    assert texts_of(ui, work.id) == ["From the desk."]
    phone.button("Keep mine").tap()
    expect(box_on(ui, 2)).to_have_value("From the phone.")
    ui.button("Delete the comment on line 2").click()
    expect(box_on(phone, 2)).to_be_hidden()


@pytest.mark.slow
def test_what_is_typed_outlasts_its_line_and_a_send_from_elsewhere(ui, work):
    work.api.AddComment(comment={"worktree_id": work.id, "path": "src/cart.py", "line": 2, "text": "Why?"})
    review = ui.open("review", task=work.id)
    box_on(ui, 2).fill("Why not three?")
    work.worktree.write({"src/cart.py": CART.replace("2", "3")})
    expect(review.locator(".diff-comment")).to_contain_text("Outdated")
    work.api.SendWorkBack(worktree_id=work.id)
    expect(review.locator(".diff-comment")).not_to_contain_text("Outdated")
    expect(box_on(ui, 2)).to_be_focused()
    ui.page.keyboard.press("Escape")
    wait_for(lambda: texts_of(ui, work.id) == ["Why not three?"], "the edit to be kept as a new comment")


@pytest.mark.slow
def test_sending_a_card_back_shows_and_takes_its_comments(ui, tmp_path):
    card = Card.add(ui.stack, new_project(tmp_path / "cards"), GOOD_WORK).ready()
    card.api.AddComment(comment={"worktree_id": card.id, "path": "work.txt", "line": 1, "text": "Say more."})
    ui.open("card", task=card.id)
    ui.command("Send back")
    expect(ui.dialog.get_by_role("region", name="What goes along")).to_contain_text("work.txt, line 1 good")
    ui.check_accessibility()
    ui.submit("Send back", Your_comment_on_line_1="Say much more.")
    wait_for(lambda: len(card.prompts) == 2, "the card's second prompt")
    assert "work.txt, line 1:\n\n    good\n\nSay much more." in card.prompts[1]


@pytest.mark.slow
def test_a_chats_work_is_sent_back_with_a_note_and_its_comments(ui, work):
    ui.open("chat", session=work.chat_id)
    ui.button("Comment on removed line 2").click()
    ui.page.keyboard.type("This was right.")
    ui.command("Send back")
    expect(ui.dialog).to_contain_text("1 comment goes along")
    ui.submit("Send back", What_is_to_change="Nearly.")
    _, prompt = prompts_of(work)
    assert prompt.startswith("Nearly.")
    assert prompt.endswith("src/cart.py, removed line 2:\n\n    return 1\n\nThis was right.")


@pytest.mark.slow
def test_comments_that_0_1_0_kept_in_the_browser_are_carried_over(ui, chat, project):
    def old(text):
        return [{"removed": False, "line": 2, "quote": "    return 1", "text": text, "path": "src/cart.py", "diff": ""}]

    host = ui.stack.api.ListHosts().hosts[0].id
    waiting = {f"{host}:/no/chat/here": old("Later.")}
    reviews = {chat.id: old("On the chat."), f"{host}:{project.root}": old("On the checkout."), **waiting}
    ui.page.evaluate("text => localStorage.setItem('truss.reviews', text)", json.dumps(reviews))
    ui.page.reload()
    wait_for(lambda: sorted(texts_of(ui, chat.id)) == ["On the chat.", "On the checkout."], "both comments")
    assert json.loads(ui.page.evaluate("localStorage['truss.reviews']")) == waiting
