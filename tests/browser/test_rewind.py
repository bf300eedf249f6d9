"""Edit and rewind, try again, and reading and returning to what was rewound."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.hand import Hand
from tests.support import fake_agent
from tests.support.fake_agent import script
from tests.support.images import png
from tests.support.worktrees import WorktreeChat
from truss_api.v1.token_pb2 import ROLE_VIEWER


def take_turns(chat, *names):
    """Each writes a file of that name."""
    for name in names:
        chat.ui.stack.api.wait_turn(chat.play({"run": f"echo {name} > {name}.txt"}, {"say": f"Made {name}."}))
    expect(chat.replies.last).to_have_text(f"Made {names[-1]}.")


def under(chat, prompt, name):
    return chat.log.locator(".chat-prompt", has_text=prompt).get_by_role("button", name=name, exact=True)


def files_of(project):
    return sorted(path.stem for path in project.path.glob("*.txt"))


def rewinds_of(chat):
    return chat.ui.stack.api.ListRewinds(session_id=chat.id).rewinds


def test_an_edit_rewinds_chat_and_files_and_can_be_read_and_returned_to(ui, chat, project, open_workspace):
    take_turns(chat, "one", "two", "three")
    other = ChatPage(open_workspace(ui.stack, role=ROLE_VIEWER), chat.id)
    hand = Hand(ui.page)
    hand.press(under(chat, "two.txt", "Edit and rewind"))()
    form = chat.log.get_by_role("form", name="Edit and rewind")
    expect(form.get_by_role("textbox")).to_be_focused()
    expect(form.get_by_role("list", name="What would change").get_by_role("listitem")).to_have_count(2)
    expect(form).to_contain_text("This turn and 1 later one are set aside")
    ui.check_accessibility()
    form.get_by_role("textbox").fill(script({"run": "echo new > new.txt"}, {"say": "Made new."}))
    hand.press(chat.button("Rewind and send"))()
    for page in (chat, other):
        expect(page.replies).to_have_text(["Made one.", "Made new."])
        expect(page.log.locator(".chat-prompt, .rewound")).to_contain_text(["one.txt", "2 turns rewound", "new.txt"])
    assert (files_of(project), len(rewinds_of(chat))) == (["new", "one"], 1)
    expect(chat.field).to_have_value("")
    expect(chat.field).to_be_focused()
    expect(other.button("Return")).to_have_count(0)
    chat.button("Review").last.click()
    steps = ["All turns", "Turn 1", "Rewound turn 2", "Rewound turn 3", "Rewound to before turn 2", "Turn 2"]
    expect(ui.panel("changes").get_by_label("Checkpoint").locator("option")).to_contain_text(steps)

    hand.press(chat.button("Read"))()
    expect(chat.replies).to_have_text(["Made two.", "Made three."])
    expect(chat.button("Edit and rewind")).to_have_count(0)
    chat.button("Return to this").click()
    expect(ui.dialog).to_contain_text("What came since, 1 turn, is set aside")
    ui.check_accessibility()
    hand.press(ui.dialog.get_by_role("button", name="Return", exact=True))()
    for page in (chat, other):
        expect(page.replies).to_have_text(["Made one.", "Made two.", "Made three."])
        expect(page.log.locator(".rewound")).to_contain_text(["1 turn rewound"])
    assert files_of(project) == ["one", "three", "two"]
    expect(ui.tab("Rewound in")).to_have_count(0)


@pytest.mark.slow
def test_an_edit_outlasts_a_reload_a_cancel_and_another_devices_rewind(ui, chat):
    take_turns(chat, "one", "two")
    prompt = chat.log.get_by_role("textbox", name="Prompt")
    under(chat, "two.txt", "Edit and rewind").click()
    prompt.fill("Better words")
    ui.page.reload()
    expect(prompt).to_have_value("Better words")
    prompt.press("Escape")
    expect(under(chat, "two.txt", "Edit and rewind")).to_be_focused()
    ui.page.locator(".toast").get_by_role("button", name="Undo").click()
    expect(prompt).to_have_value("Better words")

    ui.stack.api.RewindSession(session_id=chat.id, point={"number": 1})
    expect(chat.field).to_have_value("Better words")
    expect(chat.log.locator(".rewound")).to_contain_text("2 turns rewound")
    expect(chat.replies).to_have_count(0)

    ui.open("search", text="Made two").get_by_role("option").filter(has_text="Rewound").first.click()
    expect(chat.log.locator(".chat-row[aria-current]")).to_contain_text("Made two")
    chat.button("Back to the chat").click()
    expect(chat.field).to_have_value("Better words")


@pytest.mark.slow
def test_attachments_go_along_and_files_can_be_kept(ui, chat, project):
    def attach(place, *names):
        files = [{"name": name, "mimeType": "image/png", "buffer": png(len(name), 9)} for name in names]
        place.locator("[type=file]").set_input_files(files)
        expect(place.get_by_role("button", name=f"Remove {names[-1]}")).to_be_visible()

    attach(chat.panel.locator(".composer"), "a.png", "bb.png")
    chat.send(script({"run": "echo > one.txt"}, {"say": "Made one."}))
    expect(chat.row("Changed 1 file")).to_be_visible()
    ui.command("Edit the last prompt and rewind")
    form = chat.log.get_by_role("form")
    Hand(ui.page).press(chat.button("Remove a.png"))()
    attach(form, "ccc.png")
    form.get_by_label("Keep the files as they are").check()
    form.get_by_role("textbox").fill(script({"say": "Again."}))
    expect(chat.button("Rewind and send")).to_be_enabled()
    form.get_by_role("textbox").press("Enter")
    expect(chat.replies).to_have_text(["Again."])
    (turn,) = ui.stack.api.ListTurns(session_id=chat.id).turns
    assert ([each.name for each in turn.attachments], files_of(project)) == (["bb.png", "ccc.png"], ["one"])


@pytest.mark.slow
def test_on_a_phone_a_turn_at_work_is_tried_again_on_another_harness(shared_stack, open_workspace, project):
    ui = open_workspace(shared_stack, phone=True)
    fake_agent.install(shared_stack.api, "second")
    work = WorktreeChat.start(shared_stack, project)
    chat = ChatPage(ui, work.chat_id)
    take_turns(chat, "one")
    commit = "echo > two.txt; git add two.txt; git commit -qm 'Add two'"
    chat.play({"run": commit}, {"say": "Waiting."}, {"wait_for": str(project / "go")}, {"say": " Done."})
    expect(chat.replies.last).to_have_text("Waiting.")
    hand = Hand(ui.page, touch=True)
    hand.press(under(chat, "two.txt", "Try again"))()
    form = chat.log.get_by_role("form", name="Try again")
    expect(form).to_contain_text("The turn at work is stopped")
    expect(form.get_by_role("list", name="Commits that are taken back")).to_have_text("Add two")
    assert form.evaluate("form => form.scrollWidth <= form.clientWidth && form.getBoundingClientRect().right <= 390")
    form.get_by_label("Harness").select_option("second")
    hand.press(chat.button("Rewind and try again"))()
    expect(chat.log.locator(".rewound")).to_contain_text("1 turn rewound")
    assert (shared_stack.api.GetSession(session_id=chat.id).session.harness, len(rewinds_of(chat))) == ("second", 1)
    assert "Add two" in chat.prompts()[1]
    shared_stack.api.CloseSession(session_id=chat.id)


@pytest.mark.slow
def test_a_long_chat_rewound_from_elsewhere_shows_what_is_left(ui, chat):
    take_turns(chat, "one")
    calls = [{"update": {"sessionUpdate": "tool_call", "toolCallId": str(n), "title": "t"}} for n in range(200)]
    ui.stack.api.wait_turn(chat.play(*calls, *({"think": "Hm."}, {"say": "Many."}) * 80))
    ui.page.reload()
    expect(chat.replies.last).to_have_text("Many.")
    ui.stack.api.RewindSession(session_id=chat.id, point={"number": 2})
    expect(chat.replies).to_have_text(["Made one."])
    expect(chat.log.locator(".rewound")).to_be_visible()

    Hand(ui.page).press(under(chat, "one.txt", "Fork"))()
    expect(ui.dialog.get_by_label("Keep up to")).to_have_value("1")
