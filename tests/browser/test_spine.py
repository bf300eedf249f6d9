"""The main job, and staying in step through cuts."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.workspace import HUB_AWAY
from tests.harnesses.rigs.pi import PiRig
from tests.support import fake_agent
from tests.support.checkout import Checkout
from tests.support.scripted_model import Step


def test_real_pi_streams_asks_and_edits_through_a_killed_hub(bare_stack, model, open_workspace):
    rig = PiRig(bare_stack, model)
    project = Checkout(bare_stack.project).init({"notes.txt": "one\n"})
    ui = open_workspace(bare_stack.start())
    ui.expect_errors(*HUB_AWAY)
    words = " ".join(f"word{number}" for number in range(150))
    (step,) = rig.shell("echo two >> notes.txt")
    prompt = model.script("spine", Step(words, tools=step.tools, delay=0.02), Step("All done."))

    ui.button("New chat").click()
    ui.dialog.get_by_role("radio", name="pi", exact=True).check()
    ui.check_accessibility()
    ui.submit("Start chat", Folder=project.root)
    panel = ui.panel("chat")
    panel.get_by_role("textbox", name="Message").fill(prompt)
    ui.page.keyboard.press("Enter")
    expect(panel.locator(".chat-reply")).to_contain_text("word1 ")

    bare_stack.kill_hub()
    expect(ui.page.locator(".status-bar")).to_contain_text("Reconnecting")
    bare_stack.start_hub()
    expect(panel.locator(".approval")).to_contain_text("echo two >> notes.txt")
    assert (project / "notes.txt").read_text() == "one\n"
    ui.button("Allow").click()
    expect(panel.locator(".chat-reply")).to_have_text([words, "All done."])
    expect(panel.locator(".chat-checkpoint")).to_contain_text("notes.txt")
    assert (project / "notes.txt").read_text() == "one\ntwo\n"


def test_two_browsers_stay_in_step_through_a_hub_restart(stack, open_workspace):
    fake_agent.install(stack.api)
    first, second = open_workspace(stack), open_workspace(stack)
    mine = ChatPage.on_fake_agent(first, stack.project)
    theirs = ChatPage(second, mine.id)
    go_on = stack.project / "go-on"
    mine.play({"count": {"to": 50}}, {"wait_for": str(go_on)}, {"count": {"from": 51, "to": 100}})
    for chat in (mine, theirs):
        chat.ui.expect_errors(*HUB_AWAY)
        expect(chat.replies).to_contain_text("50")

    stack.kill_hub()
    go_on.touch()
    theirs.send("typed while it was away")
    expect(theirs.panel).to_contain_text("Sending…")
    stack.start_hub()
    for chat in (mine, theirs):
        expect(chat.replies).to_have_text([" ".join(map(str, range(1, 101))), "echo: typed while it was away"])

    first.command("Rename…")
    first.submit("Save", Name="Renamed")
    expect(second.tab("Renamed")).to_be_visible()
    first.command("Delete…")
    first.submit("Delete")
    expect(theirs.panel).to_contain_text("This chat is not here")


@pytest.mark.slow
def test_seven_tabs_of_one_browser_all_follow_and_can_all_send(chat):
    pages = [chat.page, *(chat.ui.context.new_page() for _ in range(6))]
    for page in pages[1:]:
        page.goto(chat.page.url)
    for number, page in enumerate(pages):
        page.get_by_role("textbox", name="Message").fill(f"from {number}")
        page.keyboard.press("Enter")
        expect(page.locator(".chat-reply").last).to_have_text(f"echo: from {number}")
    for page in pages:
        expect(page.locator(".chat-reply").last).to_have_text("echo: from 6")


@pytest.mark.slow
def test_a_stream_that_falls_silent_is_opened_again(shared_stack, open_workspace):
    ui = open_workspace(shared_stack)
    ui.page.clock.install()
    ui.page.reload()
    expect(ui.page.locator(".status-bar")).to_contain_text("Connected")
    expect(ui.panel("welcome")).to_contain_text("Get a harness")
    with ui.page.expect_request("**/Watch"):
        ui.page.clock.run_for(46_000)
    session = shared_stack.api.CreateSession(harness="fake", folder=str(shared_stack.project), title="After").session
    expect(ui.page.get_by_role("navigation").get_by_role("link", name=session.title)).to_be_visible()


@pytest.mark.slow
def test_it_says_how_to_get_a_harness_and_finds_one_with_no_restart(stack, model, open_workspace):
    ui = open_workspace(stack)
    missing = ui.page.get_by_role("list", name="Not installed")
    expect(missing).to_contain_text("pi-coding-agent")
    PiRig(stack, model)
    ui.button("Look again").click()
    expect(ui.button("Start on pi")).to_be_visible()
    expect(missing).not_to_contain_text("pi-coding-agent")


@pytest.mark.slow
def test_a_missing_folder_is_named_and_the_dialog_keeps_what_was_typed(ui):
    ui.button("New chat").click()
    ui.dialog.get_by_label("Folder", exact=True).fill("/no/such/folder")
    ui.button("Start chat").click()
    expect(ui.dialog.get_by_role("alert").last).to_contain_text("/no/such/folder")
    expect(ui.dialog.get_by_label("Folder", exact=True)).to_have_value("/no/such/folder")


def test_without_a_sign_in_the_page_says_how_to_get_one(shared_stack, open_workspace):
    stranger = open_workspace(shared_stack, role=None)
    stranger.page.goto(f"{stranger.url}/#code=wrong")
    expect(stranger.page.get_by_text("trussctl login-url").first).to_be_visible()
    expect(stranger.page.get_by_role("alert")).to_be_visible()
    stranger.check_accessibility()
