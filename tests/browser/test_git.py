"""The git panel, and checkpoints."""

import pytest
from playwright.sync_api import expect

from tests.agent.projects.chat import Chat
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.origin import Origin
from tests.support.waiting import wait_for


@pytest.fixture
def git(chat):
    chat.button("Branch: main").click()
    return chat.ui.panel("git")


def test_changes_are_shown_both_ways_staged_and_committed(ui, git, project):
    expect(git).to_contain_text("Nothing to commit")
    project.write({"src/cart.py": "def total():\n    return 2\n", "left.txt": "out\n"})
    expect(git.get_by_role("region", name="src/cart.py")).to_contain_text("return 2")
    expect(git.get_by_role("region", name="left.txt")).to_be_visible()
    ui.button("Side by side").click()
    expect(git.locator(".diff-pair", has_text="return 1")).to_contain_text("return 2")
    ui.check_accessibility()
    ui.button("Stage src/cart.py").click()
    git.get_by_label("Commit message").fill("--amend $(touch x)")
    ui.button("Commit 1 file").click()
    expect(ui.page.locator(".toast")).to_contain_text("Committed")
    assert project.git("log", "--format=%s") == "--amend $(touch x)\nChange"
    assert project.git("status", "--porcelain") == "?? left.txt"


@pytest.mark.slow
def test_a_branch_is_fetched_pulled_and_pushed(ui, git, project, tmp_path):
    expect(git).to_contain_text("Nothing to commit")
    expect(git.get_by_role("button", name="Fetch")).to_have_count(0)
    origin = Origin(project, tmp_path)
    theirs = origin.commit({"theirs.txt": ""})
    ui.button("Fetch").click()
    expect(git.get_by_role("img", name="0 ahead of origin/main, 1 behind")).to_be_visible()
    ui.button("Push main").click()
    expect(git.locator(".git-failure")).to_contain_text("Pull them first")
    ui.check_accessibility()
    ui.button("Pull origin/main").click()
    expect(ui.page.locator(".toasts")).to_contain_text("Pulled 1 commit.")
    expect(git.locator(".git-failure")).to_have_count(0)
    assert project.git("rev-parse", "HEAD") == theirs

    mine = project.commit({"mine.txt": ""})
    expect(git.get_by_role("img", name="1 ahead of origin/main, 0 behind")).to_be_visible()
    ui.button("Push main").click()
    expect(ui.page.locator(".toasts")).to_contain_text("Pushed to origin/main.")
    assert origin.tip == mine


@pytest.mark.slow
def test_branches_are_made_and_switched_and_drawn_as_a_graph(ui, git, project):
    git.get_by_role("button", name="Branch: main").click()
    ui.dialog.get_by_role("combobox").fill("feature")
    ui.dialog.get_by_role("option", name="Create feature").click()
    expect(git.get_by_role("button", name="Branch: feature")).to_be_visible()
    project.commit({"feature.txt": "novel\n"}, "Add the feature")
    git.get_by_role("button", name="Branch: feature").click()
    ui.dialog.get_by_role("option", name="main").click()
    expect(git.get_by_role("button", name="Branch: main")).to_be_visible()
    project.git("merge", "--no-ff", "--message", "Merge it", "feature")
    ui.button("History").click()
    expect(git.get_by_role("option")).to_contain_text(["Merge it", "Add the feature", "Change"])
    ui.check_accessibility()
    git.get_by_role("option", name="Add the feature").click()
    expect(git.locator(".diff")).to_contain_text("novel")


@pytest.mark.slow
def test_hunks_and_lines_are_staged_and_a_discard_is_undone(ui, git, project):
    middle = "".join(f"{number}\n" for number in range(20))
    project.commit({"a.txt": middle})
    project.write({"a.txt": f"top\n{middle}one\ntwo\nthree\n"})
    staged = git.get_by_role("region", name="Staged", exact=True)
    expect(git.get_by_role("region", name="Not staged")).to_contain_text("three")
    ui.button("Stage hunk at line 1").click()
    expect(staged).to_contain_text("top")
    ui.button("Pick line 23").click()
    ui.button("Pick line 24").click(modifiers=["Shift"])
    ui.check_accessibility()
    ui.button("Stage 2 lines at line 22").click()
    expect(staged).to_contain_text("three")
    ui.button("Unstage hunk at line 1").click()
    expect(staged).not_to_contain_text("top")
    assert project.git("show", ":a.txt") == f"{middle}two\nthree"

    before = project.contents()
    ui.button("Discard the changes to a.txt").click()
    expect(git.get_by_role("region", name="Not staged")).to_be_hidden()
    ui.button("Undo").click()
    ui.button("Discard the changes to a.txt").click()
    expect(git.get_by_role("region", name="Not staged")).to_be_hidden()
    assert (project / "a.txt").read_text() == f"{middle}two\nthree\n"
    git.get_by_text("Discarded lately").click()
    ui.button("Bring back a.txt").click()
    expect(git.get_by_role("region", name="Not staged")).to_be_visible()
    assert project.contents() == before


@pytest.mark.slow
def test_amending_starts_from_the_last_message_and_keeps_a_draft(ui, git, project):
    message = git.get_by_label("Commit message")
    message.fill("For later")
    git.get_by_label("Amend the last commit").click()
    expect(message).to_have_value("Change")
    message.fill("Open the shop")
    ui.button("Amend").click()
    expect(message).to_have_value("For later")
    assert project.git("log", "--format=%s") == "Open the shop"


@pytest.mark.slow
def test_a_merge_has_its_message_and_markers_are_asked_about(ui, git, project):
    project.git("switch", "--quiet", "--create", "topic")
    project.commit({"README.md": "theirs\n"})
    project.git("switch", "--quiet", "main")
    project.commit({"README.md": "ours\n"})
    project.git("merge", "topic", check=False)
    expect(git.get_by_label("Commit message")).to_have_value("Merge branch 'topic'")
    ui.button("Stage all").click()
    expect(ui.dialog).to_contain_text("conflict markers in README.md")
    ui.submit("Stage anyway")
    ui.button("Commit 1 file").click()
    expect(ui.dialog).to_contain_text("Commit anyway?")
    ui.submit("Cancel")
    project.write({"README.md": "both\n"})
    ui.button("Stage all").click()
    expect(git.get_by_role("region", name="Not staged")).to_be_hidden()
    ui.button("Commit 1 file").click()
    expect(git.get_by_label("Commit message")).to_have_value("")
    assert project.git("log", "-1", "--format=%B") == "Merge branch 'topic'"


@pytest.mark.slow
def test_a_typed_name_is_the_branch_and_a_running_turn_is_asked_about(ui, chat, git, project):
    project.git("branch", "fix-old")
    with Chat(ui.stack, project.root, chat.id).working():
        git.get_by_role("button", name="Branch: main").click()
        ui.dialog.get_by_role("combobox").press_sequentially("fix")
        expect(ui.dialog.get_by_role("option")).to_contain_text(["Create fix", "fix-old"])
        ui.page.keyboard.press("Enter")
        expect(ui.dialog).to_contain_text("An agent is at work")
        assert project.git("branch", "--show-current") == "main"
        ui.submit("Switch anyway")
    assert project.git("branch", "--show-current") == "fix"


@pytest.mark.slow
def test_comments_on_lines_reach_the_agent(ui, chat, git, project):
    project.write({"src/cart.py": "def total():\n    return 2\n"})
    git.get_by_role("button", name="Comment on line 2", exact=True).click()
    ui.page.keyboard.type("Why two?")
    ui.button("Send to the agent").click()
    expect(chat.replies).to_contain_text("Why two?")
    (prompt,) = chat.prompts()
    assert "src/cart.py" in prompt
    assert "return 2" in prompt


@pytest.mark.slow
def test_a_turn_shows_what_it_changed_and_its_restore_is_undone(ui, chat, project):
    project.write({"mine.txt": "not committed\n"})
    before = project.contents()
    chat.play({"run": "echo agent > mine.txt; echo new > new.txt; rm README.md"})
    expect(chat.log).to_contain_text("Changed 3 files")
    after = project.contents()
    chat.button("Review").click()
    expect(ui.panel("changes").get_by_role("region", name="mine.txt")).to_contain_text("not committed")
    ui.check_accessibility()

    chat.button("Restore").click()
    expect(ui.dialog.get_by_role("listitem")).to_have_count(3)
    ui.submit("Restore")
    assert project.contents() == before
    chat.button("Undo").click()
    ui.submit("Undo the restore")
    assert project.contents() == after


@pytest.mark.slow
def test_a_restore_asks_about_another_chat_names_a_clash_and_takes_one_file(ui, chat, project):
    mine, other = Chat(ui.stack, project.root, chat.id), Chat(ui.stack, project.root)
    with mine.working("touch alone unticked; echo agent > README.md"):
        other.run("touch src/mine.py src/theirs.py")
    project.write({"README.md": "by hand\n"})
    chat.button("Restore").click()
    expect(ui.dialog.get_by_role("list", name="These clash")).to_contain_text("README.md")
    ui.dialog.get_by_role("list", name="Whose are these?").get_by_label("src/mine.py").check()
    changing = ui.dialog.get_by_role("list", name="What would change")
    expect(changing.get_by_role("listitem")).to_contain_text(["alone", "mine.py", "unticked"])
    changing.get_by_role("checkbox", name="unticked").uncheck()
    ui.check_accessibility()
    ui.submit("Restore the rest")
    assert project.contents().keys() == {"README.md", "src/cart.py", "src/theirs.py", "unticked"}

    chat.button("Review").first.click()
    ui.panel("changes").get_by_role("region", name="README.md").get_by_label("Take back this file").click()
    expect(ui.dialog.get_by_role("button", name="Restore the rest")).to_be_disabled()
    ui.dialog.get_by_label("Everybody, since then").check()
    expect(ui.dialog.get_by_role("list", name="What would change")).to_contain_text("README.md")
    ui.submit("Restore")
    assert (project / "README.md").read_text() == "# Shop\n" and (project / "src/theirs.py").exists()


@pytest.mark.slow
def test_a_merged_cards_chat_shows_its_changes(ui, tmp_path):
    card = Card.add(ui.stack, new_project(tmp_path / "project"), GOOD_WORK).ready()
    session_id, folder = card.task.lease.session_id, card.worktree.path
    card.merge()
    wait_for(lambda: not folder.exists(), "the worktree to go")
    changes = ui.open("changes", session=session_id)
    expect(changes.get_by_role("region", name="work.txt")).to_contain_text("good")
    changes.get_by_label("Checkpoint").select_option(label="All turns")
    expect(changes).to_contain_text("Its folder is gone")
    expect(changes.get_by_role("region", name="work.txt")).to_contain_text("good")
