"""The board, the runs, the review queue and the glance."""

import pytest
from playwright.sync_api import expect

from tests.faults import promises
from tests.harnesses.rigs.pi import PiRig
from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.token_pb2 import ROLE_VIEWER


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "shop")


@pytest.fixture
def add(shared_stack, project):
    yield lambda *steps, **draft: Card.add(shared_stack, project, *steps, **draft)
    for task in shared_stack.api.ListTasks().tasks[::-1]:
        shared_stack.api.DeleteTask(task_id=task.id)


def column(ui, name):
    return ui.panel("board").get_by_role("region", name=name, exact=True)


def cards(ui, name):
    return column(ui, name).get_by_role("link")


def drag(ui, title, name):
    ui.panel("board").get_by_role("link", name=title).drag_to(column(ui, name))


def merge(ui):
    ui.button("Merge…").click()
    ui.submit("Merge")


def test_a_card_is_written_run_by_a_real_harness_commented_on_and_merged(bare_stack, model, open_workspace, project):
    pi = PiRig(bare_stack, model)
    ui = open_workspace(bare_stack.start())
    expect(ui.open("board")).to_contain_text("No cards yet")
    ui.button("New card").click()
    project.commit({"one.txt": "good\n", "two.txt": "very good\n"})
    goal = model.script("work", *pi.shell("cp one.txt work.txt"), Step("Done."), *pi.shell("cp two.txt work.txt"))
    ui.submit("Add the card", Title="<b>Mend</b> it", Goal=goal, Labels="api", Folder=project.root)

    drag(ui, "<b>Mend</b> it", "In Progress")
    ui.dialog.locator(".radio-card", has_text="pi").click()
    ui.submit("Run")
    cards(ui, "Needs Approval").click()
    ui.check_accessibility()
    ui.button("Answer in its chat").click()
    ui.page.get_by_role("button", name="Always allow").click()
    ui.page.get_by_role("menuitem", name="Change the pattern").click()
    ui.dialog.get_by_label("Where").select_option(label="Every run of this card")
    ui.submit("Grant", Pattern="cp *")
    ui.page.get_by_role("link", name="Review 1 ready").click()

    review = ui.panel("review")
    expect(review).to_contain_text("grep -q good work.txt")
    review.get_by_role("button", name="Comment on line 1").click()
    ui.page.keyboard.type("Say more.")
    ui.check_accessibility()
    ui.button("Send to the agent").click()
    card = Card(bare_stack, project, bare_stack.api.ListTasks().tasks[0].id)
    expect(review).to_contain_text("very good")
    assert "work.txt, line 1:\n\n    good\n\nSay more." in card.prompts[1]
    merge(ui)
    expect(review).to_contain_text("Merged into main as")
    promises.gated(card)


@pytest.mark.slow
def test_cards_are_carried_by_pointer_and_keys_and_never_past_a_gate(ui, add):
    first, _, last = (add(GOOD_WORK, title=title, labels=[title]) for title in ("One", "Two", "Three"))
    ui.open("board")
    drag(ui, "Two", "Planned")
    expect(cards(ui, "Planned")).to_have_text(["Two"])
    drag(ui, "Two", "Complete")
    expect(ui.page.locator(".toast")).to_have_text("Only a card in Review can be merged.")

    def press(*keys):
        for key in keys:
            ui.page.keyboard.press(key)

    cards(ui, "Backlog").first.focus()
    press("ArrowDown", "Space", "ArrowUp", "Space")
    expect(cards(ui, "Backlog")).to_have_text(["Three", "One"])
    press("Space", *["ArrowRight"] * 5)
    expect(ui.panel("board").get_by_role("status")).to_contain_text("A card reaches Review only through its checks")
    press(*["ArrowLeft"] * 4, "Space")
    expect(cards(ui, "Planned")).to_have_text(["Three", "Two"])
    expect(cards(ui, "Planned").first).to_be_focused()

    first.ready()
    expect(cards(ui, "Review")).to_have_text(["One"])
    ui.panel("board").get_by_label("Labels").select_option("one")
    expect(cards(ui, "Planned")).to_have_count(0)
    drag(ui, "One", "Complete")
    expect(ui.panel("review")).to_contain_text("work.txt")
    assert (first.task.state, last.task.state) == (pb.TASK_STATE_REVIEW, pb.TASK_STATE_PLANNED)


@pytest.mark.slow
def test_an_external_run_and_a_chain_in_the_browser(ui, add, project):
    add(title="Makes the project known")
    ui.open("board")
    ui.button("New chain").click()
    for role in ("Product lock", "Architecture lock", "UI coherence", "Data", "Polish"):
        ui.dialog.get_by_label(role, exact=True).uncheck()
    ui.submit("Add the cards", Title="A shop", Folder=project.root)
    expect(column(ui, "Blocked")).to_contain_text("It waits until “QA: A shop” is merged.")

    cards(ui, "Planned").click()
    ui.button("Work on it outside…").click()
    ui.submit("Make the branch")
    expect(ui.panel("card")).to_contain_text("Paste this into the tool")
    project.git("switch", project.git("branch", "--list", "truss/*").strip())
    project.commit({"work.txt": "good\n"})
    ui.button("Run the checks").click()
    ui.panel("card").get_by_role("button", name="Review", exact=True).click()
    merge(ui)
    ui.tab("Board").click()
    expect(cards(ui, "Planned")).to_have_text(["QA: A shop"])


@pytest.mark.slow
def test_the_queue_shows_overlap_then_the_conflict_and_hands_it_over(ui, add):
    first, second = add(GOOD_WORK, title="First").ready(), add("echo also good > work.txt", title="Second").ready()
    review = ui.open("review")
    expect(review).to_contain_text("Second also changes work.txt")
    merge(ui)
    first.rests(pb.TASK_STATE_COMPLETE)
    review.get_by_role("link", name="Second shop").click()
    expect(review).to_contain_text("It conflicts with main in work.txt")
    ui.button("Hand it to the agent").click()
    expect(review).to_contain_text("Conflict markers are left")
    assert "`main` has been merged into this branch" in second.prompts[1]


@pytest.mark.slow
def test_runs_are_approved_capped_and_stopped_while_a_viewer_glances(ui, add, open_workspace):
    card = add("touch draft.txt", {"wait_for": "never"}, title="Risky", risk=pb.RISK_CRITICAL).dispatch()
    viewer = open_workspace(ui.stack, role=ROLE_VIEWER, phone=True)
    glance = viewer.open("glance")
    expect(glance.get_by_role("region", name="Needs you")).to_contain_text("Risky")
    runs = ui.open("runs")
    ui.button("Approve").click()
    expect(glance.get_by_role("region", name="At work")).to_contain_text("Running")
    expect(glance.get_by_role("button")).to_have_count(0)
    viewer.check_accessibility()
    ui.button("Caps").click()
    ui.submit("Save", Cards_at_once="4")
    expect(runs).to_contain_text("1 of 4")
    ui.check_accessibility()

    wait_for((card.worktree / "draft.txt").exists, "the agent's file")
    ui.button("Actions: Risky").click()
    ui.page.get_by_role("menuitem", name="Stop").click()
    ui.submit("Stop")
    expect(runs).to_contain_text("Nothing is running")
    expect(runs.get_by_role("listitem").filter(has_text="Risky")).to_contain_text("uncommitted changes: draft.txt")

    ui.open("card", task=card.id)
    ui.button("Edit…").click()
    ui.submit("Save", Goal=doing(GOOD_WORK), Checks="true\nfalse")
    ui.button("Set a budget").click()
    ui.submit("Save", US_dollars="2")
    assert card.task.checks == ["true", "false"]
    ui.page.get_by_role("link", name="Spending").click()
    expect(ui.panel("cost").get_by_role("list", name="Budgets")).to_contain_text("Risky")
