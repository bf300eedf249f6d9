"""Where a new chat works, what the sidebar says of it, and the offer of a truss.toml."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.hosts.remote import Remote
from tests.support.worktrees import WorktreeChat


def new_chat_in(ui, folder):
    ui.button("New chat").first.click()
    ui.dialog.get_by_role("radio", name="fake", exact=True).check()
    ui.dialog.get_by_label("Folder", exact=True).fill(str(folder))


def place(ui, name):
    return ui.dialog.get_by_role("radio", name=name)


def newest(ui, project):
    return WorktreeChat(ui.stack, project, ui.stack.api.ListSessions().sessions[0])


def row_of(ui, chat_id):
    return ui.page.locator(f".sidebar a[href*='{chat_id}']")


@pytest.mark.slow
def test_a_chat_is_started_in_a_worktree_and_the_sidebar_follows_it(ui, project, tmp_path):
    new_chat_in(ui, project.root)
    expect(place(ui, "The checkout")).to_be_checked()
    place(ui, "A new worktree").check()
    ui.check_accessibility()
    ui.submit("Start chat", Title="Round refunds")
    chat = newest(ui, project)
    assert chat.work.branch == "truss/round-refunds"
    row = row_of(ui, chat.chat_id)
    expect(row).to_contain_text("No changes yet")

    tool = {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "pytest", "status": "in_progress"}
    chat.send("printf 'a\\nb\\n' > src/cart.py", {"update": tool}, {"wait_for": str(tmp_path / "go")})
    expect(row).to_contain_text(re.compile(r"pytest, \d+ s"))
    (tmp_path / "go").touch()
    expect(row).to_contain_text("Not checked yet+2\N{MINUS SIGN}2")
    expect(ui.page.locator(".side-project", has_text="round-refunds")).to_have_count(0)

    # A manager works in the checkout, which is no choice to remember.
    manager = ui.stack.api.CreateSession(harness="fake", folder=project.root, manager=True).session
    expect(row_of(ui, manager.id)).to_be_visible()
    ui.button("New chat").click()
    expect(ui.dialog.get_by_label("Folder", exact=True)).to_have_value(f"{project.root}/")
    expect(place(ui, "A new worktree")).to_be_checked()
    place(ui, "An open worktree").check()
    ui.submit("Start chat")
    assert len(chat.work.session_ids) == 2


@pytest.mark.slow
def test_a_worktree_is_proposed_while_another_chat_is_at_work(ui, chat, project):
    expect(row_of(ui, chat.id)).to_contain_text("In the checkout")
    chat.play({"shell": "true"})
    expect(row_of(ui, chat.id)).to_contain_text("Waiting for you")
    new_chat_in(ui, project / "src")
    expect(place(ui, "A new worktree")).to_be_checked()
    place(ui, "The checkout").check()
    expect(ui.dialog).to_contain_text("The two will change the same files")
    ui.submit("Start chat")
    assert not newest(ui, project).id


@pytest.mark.slow
def test_with_no_title_its_branch_is_named_from_the_first_prompt(ui, project):
    new_chat_in(ui, project.root)
    place(ui, "A new worktree").check()
    ui.submit("Start chat")
    ui.stack.api.SendPrompt(session_id=newest(ui, project).chat_id, text="Round refunds")
    expect(ui.page.get_by_text("truss/round-refunds").first).to_be_visible()


@pytest.mark.slow
def test_its_branch_start_and_target_are_chosen_on_a_phone(shared_stack, open_workspace, project):
    project.git("branch", "release")
    first = project.git("rev-parse", "HEAD")
    project.commit({"later.txt": "later\n"})
    phone = open_workspace(shared_stack, phone=True, color_scheme="light")
    new_chat_in(phone, project.root)
    place(phone, "A new worktree").check()
    phone.dialog.get_by_label("Branch", exact=True).fill("fix/cart")
    phone.dialog.get_by_label("Start from").fill("nowhere")
    phone.button("Start chat").tap()
    expect(phone.dialog.get_by_role("alert")).to_contain_text("nowhere")
    phone.check_accessibility()
    assert phone.dialog.bounding_box()["width"] <= 390
    phone.submit("Start chat", Start_from=first, Merge_into="release")
    chat = newest(phone, project).run("true")
    assert (chat.work.branch, chat.work.target) == ("fix/cart", "release")
    assert chat.worktree.git("rev-parse", "HEAD") == first


@pytest.mark.slow
def test_the_project_names_its_harness_and_a_plain_folder_has_no_choice(ui, project, tmp_path):
    project.commit({"truss.toml": 'harness = "mm"\n'})
    ChatPage.on_fake_agent(ui, project.root)
    ui.page.evaluate("localStorage['truss.new-chat'] = JSON.stringify({harness: 'fake'})")
    ui.page.reload()
    ui.button("New chat").first.click()
    expect(place(ui, "The checkout")).to_be_visible()
    expect(ui.dialog.get_by_role("radio", name="mm")).to_be_checked()
    ui.dialog.get_by_label("Folder", exact=True).fill(str(tmp_path))
    expect(place(ui, "The checkout")).to_be_hidden()
    expect(ui.dialog.get_by_role("radio", name="fake", exact=True)).to_be_checked()


@pytest.mark.slow
def test_a_chat_runs_on_a_host_that_has_no_checkout(ui, chat, project, tmp_path):
    with contextlib.closing(Remote(tmp_path / "box", ui.stack, "rack")) as box:
        box.join()
        new_chat_in(ui, project.root)
        ui.dialog.get_by_label("Host", exact=True).select_option(label="rack")
        project_id = ui.stack.api.GetSession(session_id=chat.id).session.project_id
        ui.dialog.get_by_label("Project", exact=True).select_option(project_id)
        ui.submit("Start chat", Title="Far away")
        away = newest(ui, project).run("cp README.md copy.md")
        assert (away.work.folder_host_id, away.work.project_id) == (box.host.id, project_id)
        assert (away.worktree / "copy.md").read_text() == "# Shop\n"
    ui.stack.api.RemoveHost(host_id="rack")


def test_a_proposed_truss_toml_is_edited_and_written(ui, chat, project):
    project.commit({"Makefile": "test:\n\ttrue\n"})
    ui.button("Propose one…").click()
    settings = ui.dialog.get_by_label("truss.toml", exact=True)
    expect(settings).to_have_value(re.compile('^  "make test",$', re.MULTILINE))
    ui.check_accessibility()
    settings.fill("checks = [")
    ui.button("Write").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("truss.toml")
    assert not (project / "truss.toml").exists()
    settings.fill('checks = ["make all"]\n')
    ui.submit("Write")
    assert (project / "truss.toml").read_text() == 'checks = ["make all"]\n'
    expect(ui.page.locator(".toast")).to_contain_text("once it is committed")
    expect(ui.button("Propose one…")).to_be_hidden()


@pytest.mark.slow
def test_the_offer_stays_dismissed_and_the_palette_still_has_it(ui, chat):
    ui.button("Stop offering a truss.toml for this project").click()
    ui.page.reload()
    ui.button("New chat").first.click()
    place(ui, "A new worktree").check()
    expect(ui.dialog.get_by_label("Start from")).to_be_visible()
    expect(ui.page.locator(".init-offer")).to_have_count(0)
    ui.page.keyboard.press("Escape")
    ui.command("Propose a truss.toml")
    expect(ui.dialog.get_by_label("truss.toml", exact=True)).to_be_editable()
