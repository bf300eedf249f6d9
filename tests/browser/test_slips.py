"""A second press that was not meant costs nothing, and one that was meant is not lost."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.hand import Hand
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED


@pytest.fixture
def hand(chat):
    return Hand(chat.page)


def queue_of(chat):
    return chat.panel.get_by_role("list", name="Queue").get_by_role("listitem")


@pytest.mark.parametrize("way", ["mouse", *(pytest.param(way, marks=pytest.mark.slow) for way in ("touch", "keys"))])
def test_allowing_twice_leaves_the_next_request_waiting(shared_stack, open_workspace, project, way):
    chat = ChatPage.on_fake_agent(open_workspace(shared_stack, phone=way == "touch"), project.root)
    hand = Hand(chat.page, touch=way == "touch")
    # A full transcript keeps the card at its foot, where the next one takes its place.
    chat.play({"say": "Line.\n\n" * 40}, {"shell": "echo harmless"}, {"shell": "rm README.md"})
    expect(chat.card).to_contain_text("echo harmless")
    chat.wait_at_end()
    again = hand.press_with_control("Enter") if way == "keys" else hand.press(chat.button("Allow"))
    expect(chat.card).to_contain_text("rm README.md")
    chat.wait_at_end()
    again()
    chat.button("Deny").click()
    chat.expect_idle()
    assert (project / "README.md").exists()


@pytest.mark.slow
def test_the_shortcut_allows_a_request_at_once(chat, project):
    chat.play({"shell": "touch made"})
    expect(chat.card).to_be_visible()
    chat.field.press("Control+Enter")
    chat.expect_idle()
    assert (project / "made").exists()


@pytest.mark.slow
def test_sending_twice_does_not_stop_the_prompt(chat, hand, project):
    chat.field.fill(f'steps:[{{"wait_for": "{project / "go"}"}}, {{"say": "Done."}}]')
    again = hand.press(chat.button("Send"))
    expect(chat.button("Stop")).to_be_visible()
    again()
    chat.send("after")
    expect(queue_of(chat)).to_have_text(["after"])
    (project / "go").touch()
    expect(chat.replies).to_have_text(["Done.", "echo: after"])


@pytest.mark.slow
@pytest.mark.parametrize("way", ["mouse", "keys"])
def test_stopping_twice_stops_one_turn(chat, hand, project, way):
    chat.play({"wait_for": str(project / "never")})
    second = chat.play({"say": "Second."}, {"wait_for": str(project / "go")})
    expect(queue_of(chat)).to_have_count(1)
    again = hand.press_with_control(".") if way == "keys" else hand.press(chat.button("Stop"))
    expect(chat.replies).to_have_text(["Second."])
    again()
    chat.send("after")
    expect(queue_of(chat)).to_have_text(["after"])
    (project / "go").touch()
    assert chat.ui.stack.api.wait_turn(second).state == TURN_STATE_COMPLETED


@pytest.mark.slow
def test_removing_twice_removes_one_prompt_and_a_press_that_is_meant_removes_the_next(chat, hand, project):
    chat.play({"wait_for": str(project / "go")})
    for text in ("one", "two", "three"):
        chat.send(text)
    expect(queue_of(chat)).to_have_count(3)
    remove = queue_of(chat).last.get_by_role("button", name="Remove from the queue")
    again = hand.press(remove)
    expect(queue_of(chat)).to_have_text(["one", "two"])
    again()
    chat.send("four")
    expect(queue_of(chat)).to_have_text(["one", "two", "four"])
    for left in (["one", "two"], ["one"]):
        remove.click()
        expect(queue_of(chat)).to_have_text(left)


@pytest.mark.slow
def test_a_dialog_outlasts_the_double_click_that_opened_it(ui):
    again = Hand(ui.page).press(ui.page.locator(".sidebar").get_by_role("button", name="New chat", exact=True))
    expect(ui.dialog).to_be_visible()
    again()
    expect(ui.dialog).to_be_visible()


@pytest.mark.slow
def test_a_control_that_steps_takes_every_press(ui):
    todos = ui.open("todos", view="calendar", month="2030-01")
    Hand(ui.page).press(todos.get_by_role("button", name="Next month"))()
    expect(todos).to_contain_text("March 2030")
