"""A chat in a worktree: its header, the views beside it, and the way to a merge."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, doing, new_project
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.token_pb2 import ROLE_VIEWER

SCROLLS_SIDEWAYS = "box => box.scrollWidth > box.clientWidth"


class Screen(ChatPage):
    def __init__(self, ui, chat, **params):
        super().__init__(ui, chat.chat_id, **params)
        self.header = self.panel.get_by_role("region", name="Worktree")
        self.stage = self.header.locator("[aria-current=step]")

    def view(self, name):
        """Chooses that tab, and gives what it shows."""
        self.panel.get_by_role("group", name="Views").get_by_role("button", name=name).click()
        return self.panel.get_by_role("region", name=name, exact=True)

    def pick(self, title):
        self.header.get_by_role("button", name="Actions").click()
        self.page.get_by_role("menuitem", name=title).click()


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "shop")


@pytest.fixture
def start(shared_stack, project):
    yield lambda *steps, **fields: WorktreeChat.start(shared_stack, project, *steps, **fields)
    for work in shared_stack.api.ListWork().worktrees:
        shared_stack.api.DropWork(worktree_id=work.id, trash=True)


def test_work_is_seen_live_fails_its_check_is_mended_and_squashed(ui, start, project):
    chat = start(title="Round refunds once")
    screen = Screen(ui, chat)
    changes = screen.panel.get_by_role("region", name="Changes", exact=True)
    expect(screen.header).to_contain_text("truss/round-refunds-onceinto main")
    expect(changes).to_contain_text("No changes yet")

    chat.run("echo poor > work.txt")
    expect(changes.get_by_role("region", name="work.txt")).to_contain_text("poor")
    screen.button("Commit and check").click()
    expect(screen.stage).to_have_text("Checks failed on main too")
    expect(screen.view("Checks")).to_contain_text("grep -q good work.txtexit 1")
    screen.button("Have the agent fix it").dblclick()
    wait_for(lambda: len(screen.prompts()) == 2 and not chat.work.agent_busy, "the agent to be told")
    chat.run(GOOD_WORK)
    assert ["grep -q good work.txt" in prompt for prompt in screen.prompts()] == [False, True, False]

    ui.command("Commit and check")
    expect(screen.header.get_by_role("list", name="Progress")).to_have_text("1 fileChecks passReady to merge")
    ui.check_accessibility()
    screen.button("Merge…").click()
    expect(ui.dialog).to_contain_text(f"Merge {chat.work.verification.commit[:8]} into main?")
    ui.dialog.get_by_label("Squash").check()
    ui.dialog.get_by_label("Commit message").fill("Round once\n\nA cent was lost.")
    ui.page.reload()
    screen.button("Merge…").click()
    ui.check_accessibility()
    before = project.git("rev-parse", "HEAD")
    ui.submit("Merge")
    expect(screen.stage).to_have_text("Merged into main")
    assert project.git("log", "--format=%B", f"{before}..") == "Round once\n\nA cent was lost."
    assert (project / "work.txt").read_text() == "good\n"
    expect(screen.header).to_contain_text("The next prompt goes on from today's main.")
    assert ui.page.evaluate("localStorage['truss.merges']") is None


@pytest.mark.slow
def test_an_open_palette_follows_the_work_and_keeps_the_selection(ui, start, project, tmp_path):
    chat = start("true")
    expect(Screen(ui, chat).header).to_contain_text("No changes yet")
    ui.page.keyboard.press("Alt+K")
    selected = ui.dialog.get_by_role("option", selected=True)
    ui.dialog.get_by_role("option", name="Copy the path").hover()
    chat.worktree.write({"work.txt": "good\n"})
    check = ui.dialog.get_by_role("option", name="Commit and check")
    expect(check).to_be_enabled()
    expect(selected).to_have_text("Copy the path")

    check.hover()
    chat.send({"wait_for": str(tmp_path / "go")})
    expect(check).to_be_disabled()
    ui.page.keyboard.press("Enter")
    expect(selected).to_have_text("Commit and check")
    (tmp_path / "go").touch()
    expect(check).to_be_enabled()
    ui.page.keyboard.press("Enter")
    chat.until(lambda work: work.state == pb.WORK_STATE_READY, "the checks")


@pytest.mark.slow
def test_files_and_the_terminal_are_the_worktrees_and_the_terminal_is_found_again(ui, start, project):
    chat = start(GOOD_WORK)
    screen = Screen(ui, chat)
    expect(screen.view("Files").get_by_role("treeitem", name="work.txt")).to_be_visible()
    terminal = screen.view("Terminal")
    expect(terminal).to_contain_text("ready$")
    ui.page.keyboard.type("echo by hand > mine.txt\n")
    expect(screen.view("Changes").get_by_role("region", name="mine.txt")).to_contain_text("by hand")
    assert not (project / "mine.txt").exists()

    ui.page.go_back()
    ui.page.reload()
    expect(terminal).to_contain_text("echo by hand")
    (only,) = ui.stack.api.ListTerminals(host_id=chat.work.host_id).terminals
    ui.stack.api.CloseTerminal(host_id=only.host_id, terminal_id=only.id)

    screen.button("Views beside the chat").click()
    expect(terminal).to_be_hidden()
    screen.button("Review").click()
    changes = screen.panel.get_by_role("region", name="Changes", exact=True)
    expect(changes).to_contain_text("Restore to before this turn")
    expect(changes).not_to_contain_text("mine.txt")


@pytest.mark.slow
def test_a_conflict_goes_to_the_agent_with_one_click(ui, start, project):
    chat = start(GOOD_WORK)
    chat.check()
    screen = Screen(ui, chat)
    project.commit({"work.txt": "theirs\n"})
    screen.pick("Sync: merge main in")
    expect(screen.header).to_contain_text("It conflicts with main in work.txt.")
    expect(screen.header).to_contain_text("1 ahead, 1 behind")
    screen.button("Hand it to the agent").click()
    wait_for(lambda: len(screen.prompts()) == 2, "the prompt")
    expect(screen.view("Changes").get_by_role("region", name="work.txt")).to_contain_text("<<<<<<<")


@pytest.mark.slow
def test_edits_in_the_checkout_are_the_persons_to_mend_and_the_message_is_kept(ui, start, project):
    project.commit({"work.txt": "poor\n"})
    chat = start(GOOD_WORK)
    chat.check()
    project.write({"work.txt": "mine\n"})
    review = ui.open("review")
    expect(ui.page.get_by_role("link", name="Review 1 ready")).to_be_visible()
    expect(review.get_by_role("region", name="work.txt")).to_contain_text("good")
    ui.button("Merge…").click()
    ui.submit("Merge", Commit_message="In my words")
    expect(review).to_contain_text(re.compile(r"Not merged\. .*work\.txt", re.DOTALL))
    expect(review.get_by_role("button", name="agent")).to_have_count(0)

    ui.button("Merge…").click()
    expect(ui.dialog.get_by_label("Commit message")).to_have_value("In my words")
    chat.run("echo more > more.txt")
    expect(ui.dialog).to_contain_text("It has changed since this opened.")
    expect(ui.dialog.get_by_role("button", name="Merge", exact=True)).to_be_disabled()
    ui.page.keyboard.press("Escape")
    expect(review.get_by_role("list", name="Ready for review")).to_contain_text("Not checked yet")
    expect(review.get_by_role("region", name="more.txt")).to_be_visible()


@pytest.mark.slow
def test_the_menu_renames_retargets_opens_makes_a_card_and_drops(ui, start, project):
    project.git("branch", "release")
    chat = start(GOOD_WORK)
    screen = Screen(ui, chat)
    screen.pick("Rename the branch")
    ui.submit("Save", Name="fix/refunds")
    screen.pick("Change the target")
    ui.dialog.get_by_label("Target", exact=True).fill("nowhere")
    ui.dialog.get_by_role("button", name="Save").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("nowhere")
    ui.submit("Save", Target="release")
    expect(screen.header).to_contain_text("fix/refundsinto release")

    screen.pick("Open in editor")
    expect(ui.dialog.get_by_role("link", name="VS Code")).to_have_attribute("href", f"vscode://file{chat.work.folder}")
    ui.page.keyboard.press("Escape")
    ui.context.grant_permissions(["clipboard-read", "clipboard-write"])
    screen.pick("Copy the path")
    expect(ui.page.locator(".toast")).to_contain_text("Copied")
    assert ui.page.evaluate("navigator.clipboard.readText()") == chat.work.folder

    screen.pick("Make a card of it")
    ui.submit("Make the card", Title="Round refunds")
    expect(ui.panel("card")).to_contain_text("Ready for review")
    ui.tab("Do the work").click()
    folder = chat.worktree.path
    screen.pick("Drop")
    expect(ui.dialog).to_contain_text("The branch fix/refunds stays")
    ui.submit("Drop")
    expect(screen.stage).to_have_text("Dropped")
    chat.rests(pb.WORK_STATE_DROPPED)
    assert not folder.exists() and project.git("show", "fix/refunds:work.txt") == "good"


@pytest.mark.slow
def test_a_chat_moves_out_of_the_checkout_and_its_changes_are_tried_there(ui, start, project):
    page = ChatPage.on_fake_agent(ui, project.root, title="Round refunds")
    ui.stack.api.wait_turn(ui.stack.api.SendPrompt(session_id=page.id, text=doing(GOOD_WORK)).turn)
    page.button("Move to a worktree…").click()
    ui.submit("Move", Branch="fix/rounding")
    expect(page.panel.get_by_role("region", name="Worktree")).to_contain_text("Not checked yet")
    assert not (project / "work.txt").exists()

    ui.command("Try it in the checkout")
    expect(page.panel).to_contain_text("Its changes are being tried in the checkout.")
    assert (project / "work.txt").read_text() == "good\n"
    page.button("Take it out of the checkout").click()
    expect(page.panel).not_to_contain_text("being tried")
    assert not (project / "work.txt").exists()


@pytest.mark.slow
@pytest.mark.parametrize("in_git", [True, False])
def test_only_a_chat_in_a_repository_is_offered_a_worktree(ui, project, in_git):
    folder = project.root if in_git else ui.stack.project

    def asked_about(act):
        with ui.page.expect_response(lambda response: "GetRepository" in response.url):
            act()

    page = ChatPage.on_fake_agent(ui, folder, title=f"In git: {in_git}")
    row = ui.page.locator(".side-line", has_text=f"In git: {in_git}").last
    asked_about(ui.page.reload)
    row.hover()
    asked_about(row.get_by_role("button", name="Actions").click)
    expect(ui.page.get_by_role("menuitem", name="Move to a worktree…")).to_have_count(int(in_git))
    ui.page.keyboard.press("Escape")
    expect(page.button("Move to a worktree…")).to_have_count(int(in_git))
    ui.page.keyboard.press("Alt+K")
    expect(ui.dialog.get_by_role("option", name="Export as Markdown")).to_be_attached()
    expect(ui.dialog.get_by_role("option", name="Move to a worktree…")).to_have_count(int(in_git))


@pytest.mark.slow
def test_on_a_phone_what_was_left_out_is_included_and_no_checks_need_a_tick(
    shared_stack, open_workspace, start, project
):
    project.commit({"truss.toml": ""})
    chat = start(GOOD_WORK, "touch id_rsa")
    ui = open_workspace(shared_stack, phone=True, color_scheme="light")
    screen = Screen(ui, chat)
    expect(screen.field).to_be_visible()
    screen.button("Commit and check").click()
    checks = screen.view("Checks")
    expect(screen.field).to_be_hidden()
    checks.get_by_role("button", name="Include id_rsa").click()
    expect(screen.header.get_by_role("list", name="Progress")).to_have_text("2 filesNo checksReady to merge")
    ui.check_accessibility()
    assert not screen.panel.locator(".screen-head").evaluate(SCROLLS_SIDEWAYS)

    screen.button("Merge…").click()
    ui.dialog.get_by_role("button", name="Merge", exact=True).click()
    expect(ui.dialog.locator("input:invalid")).to_have_count(1)
    ui.dialog.get_by_label("It has no checks").check()
    ui.submit("Merge")
    expect(screen.stage).to_have_text("Merged into main")
    assert (project / "id_rsa").exists()


@pytest.mark.slow
def test_checks_are_run_and_stopped_from_the_keyboard_and_a_viewer_only_watches(ui, open_workspace, start, project):
    project.commit({"truss.toml": 'checks = ["sleep 600"]\n'})
    chat = start(GOOD_WORK)
    screen = Screen(ui, chat, view="checks")
    watched = Screen(open_workspace(ui.stack, role=ROLE_VIEWER), chat)
    screen.button("Commit and check").press("Enter")
    expect(screen.panel.get_by_role("list", name="Not run yet")).to_have_text("sleep 600running")
    expect(watched.stage).to_have_text("Running checks")
    expect(watched.header.get_by_role("button")).to_have_text(["Sandboxed"])
    ui.page.keyboard.press("Tab")
    expect(screen.header.get_by_role("button", name="Actions")).to_be_focused()
    ui.command("Stop the checks")
    expect(screen.header).to_contain_text("Its checks were stopped.")


@pytest.mark.slow
def test_keys_in_a_view_do_not_answer_the_chat_and_another_chat_shares_the_worktree(ui, start):
    chat = start(GOOD_WORK)
    screen = Screen(ui, chat)
    chat.send({"shell": "touch made"})
    expect(screen.card).to_be_visible()
    ui.command("Show its files")
    expect(screen.panel.get_by_role("button", name="Files", exact=True)).to_be_focused()
    expect(screen.panel.get_by_role("treeitem", name="work.txt")).to_be_visible()
    ui.page.keyboard.press("Alt+K")
    expect(ui.dialog.get_by_role("option", name="Find a file by name")).to_be_visible()
    expect(ui.dialog.get_by_role("option", name="Allow the request")).to_have_count(0)
    ui.page.keyboard.press("Escape")
    screen.field.click()
    ui.command("Stop the turn")

    screen.pick("Send back")
    ui.submit("Send back", What_is_to_change="Say more.")
    wait_for(lambda: screen.prompts()[-1] == "Say more.", "the note")
    screen.pick("Another chat here")
    ui.dialog.get_by_role("radio", name="fake").check()
    ui.submit("Start chat")
    chat.until(lambda work: len(work.session_ids) == 2, "the second chat")


@pytest.mark.slow
def test_each_view_says_that_its_host_is_away(bare_stack, open_workspace, project):
    fake_agent.install(bare_stack.start().api)
    screen = Screen(open_workspace(bare_stack), WorktreeChat.start(bare_stack, project, GOOD_WORK))
    bare_stack.kill_node()
    expect(screen.header).to_contain_text("which is offline")
    for name in ("Changes", "Checks", "Files", "Terminal"):
        expect(screen.view(name)).to_contain_text("is offline")
