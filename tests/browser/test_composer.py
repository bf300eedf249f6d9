"""Writing to an agent."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.workspace import WEB
from tests.support.waiting import wait_for

PASTE = """(field, bytes) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "shot.png", {type: "image/png"}));
    field.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
}"""
ENTER_AFTER_COMPOSITION = """field => {
    field.dispatchEvent(new CompositionEvent("compositionend", {bubbles: true}));
    field.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true, cancelable: true}));
}"""


@pytest.mark.slow
def test_files_and_commands_are_completed(chat):
    commands = [{"name": "review", "description": "Review the changes"}]
    turn = chat.play({"update": {"sessionUpdate": "available_commands_update", "availableCommands": commands}})
    chat.ui.stack.api.wait_turn(turn)
    chat.field.press_sequentially("/rev")
    expect(chat.panel.get_by_role("option")).to_contain_text("Review the changes")
    chat.field.press("Tab")
    chat.field.press_sequentially("@cart")
    expect(chat.panel.get_by_role("option")).to_contain_text(["cart.py"])
    expect(chat.panel.get_by_role("listbox")).to_have_attribute("aria-busy", "false")
    chat.ui.check_accessibility()
    chat.field.press("Enter")
    expect(chat.field).to_have_value("/review @src/cart.py ")


@pytest.mark.slow
def test_a_draft_and_its_pasted_image_outlast_a_reload(chat):
    chat.field.fill("half a thought")
    chat.field.evaluate(PASTE, list((WEB / "public/icon-192.png").read_bytes()))
    expect(chat.button("Remove shot.png")).to_be_visible()
    chat.page.reload()
    expect(chat.field).to_have_value("half a thought")
    chat.field.press("Enter")
    expect(chat.log.get_by_role("img", name="shot.png")).to_be_visible()
    (turn,) = chat.ui.stack.api.ListTurns(session_id=chat.id).turns
    assert [attachment.media_type for attachment in turn.attachments] == ["image/png"]


@pytest.mark.slow
def test_the_arrows_recall_earlier_prompts(chat):
    for text in ("first", "second"):
        chat.send(text)
        expect(chat.replies.last).to_have_text(f"echo: {text}")
    for key, text in (("ArrowUp", "second"), ("ArrowUp", "first"), ("ArrowDown", "second"), ("ArrowDown", "")):
        chat.field.press(key)
        expect(chat.field).to_have_value(text)


def test_the_queue_is_edited_and_then_runs_in_order(chat, project):
    chat.play({"wait_for": str(project / "go")})
    expect(chat.button("Stop")).to_be_visible()
    for text in ("one", "two", "three"):
        chat.send(text)
    queue = chat.panel.get_by_role("list", name="Queue").get_by_role("listitem")
    expect(queue).to_have_text(["one", "two", "three"])
    queue.nth(1).get_by_role("button", name="Remove from the queue").click()
    queue.first.get_by_role("button", name="Edit").click()
    chat.panel.get_by_label("Queued message").fill("uno")
    chat.button("Save").click()
    expect(queue).to_have_text(["uno", "three"])
    (project / "go").touch()
    expect(chat.replies).to_have_text(["echo: uno", "echo: three"])


@pytest.mark.slow
def test_steering_reaches_the_running_turn_and_queueing_waits(node, bare_stack, open_workspace):
    chat = ChatPage(open_workspace(bare_stack), node.new_session())
    chat.send("start")
    started = node.take()
    node.emit(chat.id, {"turn_started": {"turn_id": started.start_turn.turn_id}})
    expect(chat.button("Stop")).to_be_visible()
    chat.send("later")
    chat.field.fill("now")
    chat.button("Steer").click()
    steered = node.take().start_turn
    assert (steered.text, steered.steer) == ("now", True)
    expect(chat.panel.get_by_role("list", name="Queue")).to_have_text("later")


@pytest.mark.slow
def test_the_chips_show_the_branch_and_change_the_model(chat):
    chat.send("hello")
    expect(chat.button("Branch: main")).to_be_visible()
    expect(chat.replies).to_be_visible()
    chat.choose("Model", "Large")
    wait_for(lambda: chat.ui.stack.api.GetSession(session_id=chat.id).session.model == "large", "the model to change")
    chat.play({"update": {"sessionUpdate": "usage_update", "used": 31_000, "size": 100_000}})
    expect(chat.button("31% context")).to_be_visible()


@pytest.mark.slow
def test_an_input_methods_enter_does_not_send(chat):
    chat.field.focus()
    devtools = chat.ui.context.new_cdp_session(chat.page)
    devtools.send("Input.imeSetComposition", {"text": "にほんご", "selectionStart": 4, "selectionEnd": 4})
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    devtools.send("Input.insertText", {"text": "日本語"})
    chat.field.evaluate(ENTER_AFTER_COMPOSITION)
    expect(chat.field).to_have_value("日本語")
    chat.field.press_sequentially(" ok", delay=30)
    chat.field.press("Enter")
    expect(chat.replies).to_have_text("echo: 日本語 ok")
    assert chat.prompts() == ["日本語 ok"]


@pytest.mark.slow
def test_a_queued_prompt_waits_for_its_edit_which_outlasts_a_reload(chat, project, open_workspace):
    api = chat.ui.stack.api
    first = chat.play({"wait_for": str(project / "go")})
    chat.send("old")
    chat.button("Edit").click()
    editor = chat.panel.get_by_label("Queued message")
    editor.fill("new")
    expect(ChatPage(open_workspace(chat.ui.stack), chat.id).panel).to_contain_text("Held for an edit")
    (project / "go").touch()
    api.wait_turn(first)
    chat.page.reload()
    expect(editor).to_have_value("new")
    expect(chat.log.locator(".chat-activity")).to_have_text("The next message waits for its edit.")
    expect(chat.page.locator(f".sidebar a[href*='{chat.id}'] .side-standing")).to_contain_text("Waiting for your edit")
    editor.press("Enter")
    expect(chat.replies).to_have_text(["echo: new"])
    expect(chat.field).to_be_focused()
    expect(chat.field).to_have_value("")
