"""Races and schedules."""

import pytest
from playwright.sync_api import expect

from tests.faults import promises
from tests.harnesses.rigs.mm import MmRig
from tests.harnesses.rigs.pi import PiRig
from tests.support.cards import GOOD_WORK, Card, doing, new_project


def race_pi_against_mm(ui, stack, project, goal):
    task_id = stack.api.CreateTask(
        draft={"folder": project.root, "title": "Mend it", "brief": {"prompt": goal}}
    ).task.id
    ui.open("card", task=task_id)
    ui.button("Race…").click()
    ui.dialog.get_by_label("Harness 1").select_option("pi")
    ui.dialog.get_by_label("Harness 2").select_option("mm")
    ui.dialog.get_by_label("Permissions").select_option(label="Allow all")
    ui.submit("Race")
    ui.button("Compare the attempts").click()
    expect(ui.panel("review").get_by_text("1 passed")).to_have_count(2, timeout=60_000)
    return Card(stack, project, task_id)


@pytest.mark.slow
def test_real_pi_races_mm_and_one_is_merged(bare_stack, model, open_workspace, tmp_path):
    pi, _ = PiRig(bare_stack, model), MmRig(bare_stack, model)
    project = new_project(tmp_path / "shop")
    ui = open_workspace(bare_stack.start())
    # They share the script, so each waits in its shell until the other has taken its step.
    both = f"echo >> {tmp_path}/begun; until [ $(wc -l < {tmp_path}/begun) = 2 ]; do sleep 0.1; done"
    goal = model.script("work", *pi.shell(f"{both}; {GOOD_WORK}; git branch --show-current > who.txt") * 2)
    card = race_pi_against_mm(ui, bare_stack, project, goal)

    review = ui.panel("review")
    winner, loser = (Card(bare_stack, project, each) for each in reversed(card.task.race.attempt_ids))
    expect(review.get_by_role("region", name="Attempt: pi")).to_contain_text(loser.task.branch)
    expect(ui.page.get_by_role("link", name="Review 1 ready")).to_be_visible()
    ui.check_accessibility()
    review.get_by_role("region", name="Attempt: mm").get_by_role("button", name="Merge…").click()
    ui.submit("Merge")
    expect(review).to_contain_text("mm won its race.")
    expect(review.get_by_role("region", name="Attempt: pi")).to_contain_text("Dropped")
    promises.gated(winner)
    assert (project / "who.txt").read_text().strip() == winner.task.branch

    review.get_by_role("link", name="Unattended").click()
    expect(ui.panel("unattended").get_by_role("row").nth(1)).to_contain_text("1 of 1")


@pytest.mark.slow
def test_a_schedule_shows_its_times_refuses_a_bad_one_and_runs(ui, shared_stack, tmp_path):
    project, panel = new_project(tmp_path / "shop"), ui.open("unattended")
    ui.button("New schedule").click()
    ui.dialog.get_by_label("Cron expression").fill("0 25 * * *")
    expect(ui.dialog.get_by_role("status")).to_contain_text("no cron expression")
    ui.dialog.get_by_label("Cron expression").fill("@yearly")
    expect(ui.dialog.get_by_role("status")).to_contain_text("January")
    ui.dialog.locator(".radio-card", has_text="fake").first.click()
    ui.submit("Add the schedule", Title="New year", Goal=doing(GOOD_WORK), Folder=project.root)
    ui.check_accessibility()

    def choose(action):
        ui.button("Actions: New year").click()
        ui.page.get_by_role("menuitem", name=action).click()

    choose("Pause")
    expect(panel).to_contain_text("Paused")
    choose("Run now")
    panel.get_by_role("link", name="Last card").click()
    expect(ui.panel("card")).to_contain_text("Ready for review")
    (schedule,) = shared_stack.api.ListSchedules().schedules
    shared_stack.api.DeleteSchedule(schedule_id=schedule.id)
    shared_stack.api.DeleteTask(task_id=schedule.last_task_id)
