"""Issues and pull requests in New chat, New card and the composer, and forges in Settings. On a real Gitea."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.test_new_chat import new_chat_in, place
from tests.support import fake_agent
from tests.support.checkout import Checkout
from tests.support.forges.gitea import GiteaWorld
from tests.support.forges.project import start_on
from tests.support.forges.world import ME, TOKEN_VARIABLE
from tests.support.stack import Stack
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
FIELD = "Issue or pull request"
TITLE = "Refunds are <b>rounded</b> twice"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with GiteaWorld(tmp_path_factory.mktemp("gitea")) as world:
        yield world


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory, world):
    """Its project has the issues #1 and #2, and the pull request #3."""
    with contextlib.closing(Stack(tmp_path_factory.mktemp("starting").resolve())) as stack:
        stack.repository, _ = start_on(stack, world)
        stack.repository.open_issue(TITLE, "See `total`.")
        stack.repository.open_issue("Dark mode")
        stack.repository.push("feature", {"half.txt": "half\n"})
        stack.repository.open_pull("feature", "Half of it")
        fake_agent.install(stack.api)
        yield stack


def sent_files(chat):
    turns = wait_for(lambda: chat.ui.stack.api.ListTurns(session_id=chat.id).turns, "its prompt")
    return [each.name for each in turns[-1].attachments]


def test_a_new_chat_starts_from_an_issue_that_is_picked_by_keyboard(ui):
    new_chat_in(ui, ui.stack.project)
    search = ui.dialog.get_by_role("combobox", name=FIELD)
    search.fill("refunds")
    expect(ui.dialog.get_by_role("listbox", name="Issues").get_by_role("option")).to_have_text([f"#1{TITLE}"])
    ui.check_accessibility()
    search.press("Enter")
    expect(ui.button("Remove #1")).to_be_focused()
    ui.submit("Start chat")

    expect(ui.panel("chat").get_by_role("textbox", name="Message", exact=True)).to_have_value("Resolve #1.")
    chat = ChatPage(ui, ui.stack.api.ListSessions().sessions[0].id)
    chat.button("Send").click()
    assert sent_files(chat) == ["issue-1.md"]
    assert [each.title for each in ui.stack.api.GetSession(session_id=chat.id).session.issues] == [TITLE]


def test_a_pasted_pull_request_gives_a_worktree_on_it_on_a_phone(shared_stack, world, open_workspace):
    phone = open_workspace(shared_stack, phone=True, color_scheme="light")
    new_chat_in(phone, shared_stack.project)
    phone.dialog.get_by_role("combobox", name=FIELD).fill(f"{world.url}/{shared_stack.repository.path}/pulls/3/files")
    expect(phone.button("Remove #3")).to_be_visible()
    expect(place(phone, "A new worktree")).to_be_checked()
    expect(place(phone, "The checkout")).to_have_count(0)
    assert phone.dialog.bounding_box()["width"] <= 390
    phone.check_accessibility()
    phone.submit("Start chat")
    work = shared_stack.api.GetWork(worktree_id=shared_stack.api.ListSessions().sessions[0].id).work
    assert (work.pull.number, work.branch, work.foreign) == (3, "feature", True)


def test_a_hash_completes_and_attaches_and_is_plain_text_with_no_forge(ui, tmp_path):
    chat = ChatPage.on_fake_agent(ui, ui.stack.project)
    chat.field.fill("Compare #dark")
    expect(chat.panel.get_by_role("option")).to_have_text(["#2Dark mode · issue"])
    chat.field.press("Enter")
    chat.field.press_sequentially("with #1")
    chat.panel.get_by_role("option", name="Refunds").click()
    expect(chat.field).to_have_value("Compare #2 with #1 ")
    ui.check_accessibility()
    chat.button("Remove #1").click()
    chat.button("Send").click()
    assert sent_files(chat) == ["issue-2.md"]

    plain = ChatPage.on_fake_agent(ui, Checkout(tmp_path / "plain").init({"a": "a"}).root)
    plain.send("Make it #333")
    assert sent_files(plain) == [] and plain.prompts() == ["Make it #333"]


def test_a_card_is_made_of_an_issue_and_set_to_end_in_a_draft(ui):
    ui.open("board")
    ui.button("New card").first.click()
    ui.dialog.get_by_label("Folder", exact=True).fill(str(ui.stack.project))
    ui.dialog.get_by_role("combobox", name=FIELD).click()
    ui.dialog.get_by_role("option", name="Dark mode").click()
    ui.submit("Add the card")
    (task,) = ui.stack.api.ListTasks().tasks
    assert (task.title, task.issues[0].number) == ("Dark mode", 2)

    ui.open("card", task=task.id).get_by_role("button", name="Run").first.click()
    ui.dialog.get_by_role("radio", name="fake", exact=True).check()
    ui.dialog.get_by_label("End in a draft pull request").check()
    ui.submit("Run")
    assert ui.stack.api.GetTask(task_id=task.id).task.dispatch.draft_pull


def test_settings_say_who_you_are_and_name_a_forge(ui, world):
    row = ui.open("settings", section="forges").get_by_role("listitem").filter(has_text=world.url)
    expect(row).to_contain_text(f"signed in as {ME}, from ${TOKEN_VARIABLE}")
    ui.check_accessibility()
    ui.button("Remove 127.0.0.1").click()
    ui.submit("Remove")
    expect(row).to_have_count(0)

    ui.button("Add a forge").click()
    ui.dialog.get_by_label("Kind").select_option(label="Gitea or Forgejo")
    ui.dialog.get_by_label("Address").fill(world.url)
    ui.dialog.get_by_label("Token variable").fill("ghp_" + "a" * 36)
    ui.button("Add").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("Truss stores no token")
    ui.submit("Add", Token_variable=TOKEN_VARIABLE)
    expect(row).to_contain_text(f"signed in as {ME}")
