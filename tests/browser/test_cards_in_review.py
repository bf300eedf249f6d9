"""What a reviewer is shown of races and of what a diff leaves out, at a laptop's width and a phone's."""

import pytest
from playwright.sync_api import expect

from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2 as pb

LAPTOP = {"viewport": {"width": 1280, "height": 800}}
SCROLLS_SIDEWAYS = "box => box.scrollWidth > box.clientWidth"
pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "shop")


@pytest.fixture
def add(shared_stack, project):
    api = shared_stack.api
    limits = api.GetBoard().board.limits
    yield lambda *steps, **draft: Card.add(shared_stack, project, *steps, **draft)
    for task in api.ListTasks().tasks[::-1]:
        if not task.race_id:
            api.DeleteTask(task_id=task.id)
    api.SetBoardLimits(limits=limits)


@pytest.fixture(params=["laptop", "phone"])
def either(request, shared_stack, open_workspace):
    return open_workspace(shared_stack, **(LAPTOP if request.param == "laptop" else {"phone": True}))


@pytest.fixture
def laptop(shared_stack, open_workspace):
    return open_workspace(shared_stack, **LAPTOP)


def test_a_left_out_file_is_included_and_what_the_target_dropped_needs_a_tick(either, add, project):
    ui = either
    project.commit({"key": "secret\n"}, "Add the key")
    deep = "deploy/environments/production/secrets"
    card = add(GOOD_WORK, f"echo more >> key; mkdir -p {deep}; touch id_rsa {deep}/.env.production a.local").ready()
    before = card.task.verification
    project.git("reset", "--hard", "HEAD~1")
    card.checked_again(before)

    expect(ui.open("card", task=card.id).get_by_role("list", name="Left out")).to_contain_text("looks like a key")
    review = ui.open("review", task=card.id)
    expect(review).to_contain_text("brings back what it dropped")
    expect(review).to_contain_text("3 paths left out")
    ui.check_accessibility()
    assert not review.locator(".tool-scroll").evaluate(SCROLLS_SIDEWAYS)
    review.get_by_role("button", name="Include id_rsa").click()
    expect(review).to_contain_text("2 paths left out")

    ui.button("Merge…").click()
    expect(ui.dialog.get_by_role("list", name="Left out")).to_contain_text(".env.production")
    expect(ui.dialog.get_by_role("button", name="Include")).to_have_count(0)
    ui.dialog.get_by_role("button", name="Merge", exact=True).click()
    expect(ui.dialog.locator("input:invalid")).to_have_count(1)
    assert card.task.state == pb.TASK_STATE_REVIEW
    ui.dialog.get_by_label("Bring back what main has dropped").check()
    ui.submit("Merge")
    expect(review).to_contain_text("Merged into main")
    assert (project / "id_rsa").exists() and not (project / deep).exists()


def test_attempts_stand_side_by_side_warn_of_conflicts_and_are_not_dropped_unsaid(either, add, project, shared_stack):
    ui, card = either, add(GOOD_WORK, "touch id_rsa", title="Round refunds once")
    race = card.api.RaceTask(task_id=card.id, attempts=[{"harness": "fake"}] * 3).task.race
    wait_for(lambda: card.task.race.ready == 3, "the attempts")
    project.commit({"work.txt": "theirs\n"})

    ui.open("board").get_by_role("link", name="Round refunds once").click()
    ui.button("Compare the attempts").click()
    attempts = ui.panel("review").get_by_role("region", name="Attempt: fake")
    expect(attempts.get_by_text("It conflicts with main in work.txt")).to_have_count(3)
    expect(attempts.get_by_role("button", name="Include id_rsa")).to_have_count(3)
    expect(attempts.get_by_text("also changes")).to_have_count(0)
    tops = {each.bounding_box()["y"] for each in attempts.all()}
    assert len(tops) == (1 if ui.page.viewport_size["width"] == 1280 else 3)
    assert not ui.panel("review").locator(".race").evaluate(SCROLLS_SIDEWAYS)
    expect(ui.open("card", task=race.attempt_ids[0]).get_by_role("heading").first).to_have_text(
        "fake: Round refunds once"
    )

    panel = ui.open("card", task=card.id)
    expect(ui.button("Compare the attempts")).to_be_visible()
    expect(ui.page.get_by_role("button", name="Call off")).to_have_count(0)
    panel.get_by_role("button", name="Actions").click()
    ui.page.get_by_role("menuitem", name="Move to Planned").click()
    expect(ui.dialog).to_contain_text("All 3 attempts are dropped, 3 of them ready for review.")
    ui.submit("Drop the attempts")
    assert Card(shared_stack, project, race.attempt_ids[0]).task.state == pb.TASK_STATE_DROPPED


def test_a_card_that_is_run_or_raced_again_keeps_its_model(laptop, add):
    ui, card = laptop, add(GOOD_WORK)
    card.api.SetBoardLimits(limits={"max_running": 0})
    card.dispatch(model="cheap")
    panel = ui.open("card", task=card.id)

    def run_again():
        ui.button("Stop").click()
        ui.button("Run…").click()
        expect(ui.dialog.get_by_label("Model")).to_have_attribute("aria-busy", "false")
        expect(ui.dialog.get_by_label("Model")).to_have_value("cheap")

    run_again()
    ui.submit("Run")
    expect(panel).to_contain_text("At most 0 cards can run at once.")
    assert card.task.dispatch.model == "cheap"
    ui.button("Stop").click()
    ui.button("Race…").click()
    expect(ui.dialog.get_by_label("Model 1")).to_have_value("cheap")
    ui.page.keyboard.press("Escape")
    card.dispatch()
    run_again()
    ui.dialog.get_by_label("Model").select_option("")
    ui.submit("Run")
    assert card.task.dispatch.model == ""


def test_a_full_board_fits_a_laptop_and_a_card_that_starts_by_itself_is_waiting(laptop, add, project):
    ui = laptop
    add(GOOD_WORK, title="Round refunds once").ready().merge()
    ready = add("touch pdf", title="Export invoices as PDF", labels=["billing"]).ready()
    add(title="Upgrade to Postgres 17")
    add(title="Document the exporter", dependencies=[ready.id]).dispatch(when_ready=True)
    add({"wait_for": "never"}, title="Internationalisation of the checkout").dispatch().reaches(pb.TASK_STATE_RUNNING)
    add(title="Rotate the signing key", risk=pb.RISK_CRITICAL).dispatch()
    add("touch a", title="Mend the flaky test", checks=["sleep 600"]).dispatch().reaches(pb.TASK_STATE_VERIFYING)
    blocked = add(title="Move to the new payment API")
    ready.api.MoveTask(task_id=blocked.id, column=pb.COLUMN_BLOCKED, reason="The key has not come yet.")

    board = ui.open("board")
    expect(board.locator(".board-column[data-empty=false]")).to_have_count(8)
    assert not board.locator(".board").evaluate(SCROLLS_SIDEWAYS)
    expect(board.get_by_role("region", name="Planned")).to_contain_text("WaitingIt starts by itself")
    glance = ui.open("glance")
    expect(glance.get_by_role("region", name="Waiting")).to_contain_text("Document the exporter")
    expect(glance.get_by_role("region", name="Needs you")).not_to_contain_text("Document the exporter")
