"""A second press that was not meant costs nothing, and one that was meant is not lost."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.hand import CONTROL, Hand
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED, TURN_STATE_RUNNING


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
    again = hand.strike("Enter", CONTROL) if way == "keys" else hand.press(chat.button("Allow"))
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
    again = hand.strike(".", CONTROL) if way == "keys" else hand.press(chat.button("Stop"))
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


@pytest.mark.slow
def test_deny_passes_the_focus_to_the_composer_where_a_second_enter_sends_nothing(chat, hand):
    chat.play({"shell": "true"})
    chat.field.fill("half a thought")
    chat.button("Deny").focus()
    again = hand.strike("Enter")
    expect(chat.card).to_be_hidden()
    again()
    expect(chat.field).to_be_focused()
    expect(chat.field).to_have_value("half a thought")


@pytest.mark.slow
def test_archiving_asks_before_it_stops_work_and_can_be_undone(chat, project):
    ui, link = chat.ui, chat.page.locator(f".sidebar a[href*='{chat.id}']")
    turn = chat.play({"wait_for": str(project / "never")})
    expect(chat.button("Stop")).to_be_visible()
    chat.page.keyboard.press("Alt+K")
    expect(ui.dialog.get_by_role("option", name="Export as Markdown")).to_have_count(1)
    chat.page.keyboard.press("Escape")
    ui.command("Archive")
    expect(ui.dialog).to_contain_text("Its agent is at work, and will be stopped.")
    assert ui.stack.api.turn(turn).state == TURN_STATE_RUNNING
    ui.submit("Stop and archive")
    expect(link).to_be_hidden()
    ui.button("Undo").click()
    expect(link).to_be_visible()

    chat.expect_idle()
    ui.command("Archive")
    chat.page.get_by_role("button", name="Archived chats").click()
    expect(ui.dialog.get_by_role("listitem")).to_contain_text(["shop"])
    ui.check_accessibility()
    ui.button("Restore").click()
    expect(ui.dialog).to_contain_text("No chat is archived")
    expect(link).to_be_visible()


@pytest.mark.slow
def test_dismissing_an_open_approval_offers_to_deny_it(chat, project):
    ui, turn = chat.ui, chat.play({"shell": "touch unwanted"})
    inbox = ui.open("inbox")
    inbox.get_by_role("option", name="touch unwanted").click()
    inbox.get_by_role("button", name="Dismiss").click()
    expect(ui.dialog).to_contain_text("It waits for an answer")
    ui.submit("Deny")
    assert ui.stack.api.wait_turn(turn).state == TURN_STATE_COMPLETED
    assert not (project / "unwanted").exists()


@pytest.mark.slow
def test_a_todos_notes_outlast_a_question_and_a_click_beside_them(ui):
    todo = ui.stack.api.CreateTodo(change={"title": "Keep"}).todo
    ui.open("todos", todo=todo.id)
    notes = ui.page.get_by_label("Notes")
    notes.fill("Hard won.")
    for button in ("Delete", "Share to agent"):
        ui.button(button).click()
        ui.page.locator("[role=dialog]").nth(1).get_by_role("button", name="Cancel").click()
        expect(ui.button(button)).to_be_focused()
    ui.page.mouse.click(5, 5)
    expect(notes).to_have_value("Hard won.")
    ui.button("Delete").click()
    ui.page.locator("[role=dialog]").nth(1).get_by_role("button", name="Delete").click()
    expect(ui.page.locator("[role=dialog]")).to_have_count(0)
    assert not ui.stack.api.ListTodos().todos
