"""Races, schedules, pools and the kanban sync."""

import re

import pytest
from playwright.sync_api import expect

from tests.faults import promises
from tests.harnesses.rigs.acp import HermesRig
from tests.harnesses.rigs.mm import MmRig
from tests.harnesses.rigs.pi import PiRig
from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.nomad import running_nomad
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL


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
    expect(ui.dialog.get_by_role("status")).to_contain_text(re.compile(r"January.*Jan 1, 20\d\d"))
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


@pytest.mark.slow
@pytest.mark.parametrize("phone", [False, True], ids=["desk", "phone"])
def test_any_field_of_a_schedule_is_edited_and_only_that_is_saved(shared_stack, open_workspace, tmp_path, phone):
    api, ui, project = shared_stack.api, open_workspace(shared_stack, phone=phone), new_project(tmp_path / "shop")
    draft = {"title": "Nightly", "folder": project.root, "checks": ["true &&\ntrue"], "brief": {"prompt": "Go\n"}}
    dispatch = {"harness": "fake", "model": "cheap"}
    before = api.CreateSchedule(cron={"expression": "@yearly"}, draft=draft, dispatch=dispatch).schedule
    ui.open("unattended")
    ui.button("Actions: Nightly").click()
    ui.page.get_by_role("menuitem", name="Edit").click()
    expect(ui.dialog).to_contain_text("It will wait for you")
    ui.dialog.get_by_label("Permissions").select_option(label="Allow all")
    expect(ui.dialog).not_to_contain_text("It will wait for you")
    api.UpdateSchedule(schedule_id=before.id, title="Renamed meanwhile")
    ui.submit("Save", Labels="deps")

    before.draft.title, before.draft.labels[:] = "Renamed meanwhile", ["deps"]
    before.dispatch.approval_mode = APPROVAL_MODE_ALL
    assert list(api.ListSchedules().schedules) == [before]
    api.DeleteSchedule(schedule_id=before.id)


@pytest.mark.slow
def test_a_pool_is_added_runs_a_card_and_is_removed(ui, shared_stack, tmp_path):
    card, panel = Card.add(shared_stack, new_project(tmp_path / "shop"), GOOD_WORK), ui.open("unattended")
    with running_nomad(tmp_path / "rack") as nomad:
        ui.button("Add a pool").click()
        ui.dialog.get_by_label("Name", exact=True).fill("rack")
        ui.dialog.get_by_label("Nomad's address").fill(nomad.address)
        ui.dialog.get_by_role("button", name="Add the pool").click()
        expect(ui.dialog.get_by_role("alert")).to_contain_text("truss-runner")
        ui.check_accessibility()
        nomad.register()
        ui.submit("Add the pool", Cards_at_once="2")
        expect(panel).to_contain_text(f"truss-runner at {nomad.address} · 0 runners · at most 2")

        ui.open("card", task=card.id)
        ui.button("Run…").click()
        ui.dialog.locator(".radio-card", has_text="fake").first.click()
        ui.dialog.get_by_label("Pool").select_option(label="rack")
        ui.submit("Run")
        expect(ui.panel("card")).to_contain_text("Ready for review", timeout=120_000)
        assert card.task.dispatch.pool_id == shared_stack.api.ListPools().pools[0].id

    ui.open("unattended")
    ui.button("Remove rack").click()
    ui.submit("Remove")
    expect(ui.button("Remove rack")).to_be_hidden()
    shared_stack.api.DeleteTask(task_id=card.id)


@pytest.mark.slow
def test_a_board_of_real_hermes_is_linked_synced_and_unlinked(bare_stack, model, open_workspace, tmp_path):
    hermes = HermesRig(bare_stack, model)
    project = new_project(tmp_path / "shop")
    ui = open_workspace(bare_stack.start())
    card = Card.add(bare_stack, project)
    linked = ui.open("unattended").get_by_role("list", name="Linked boards")
    ui.button("Link a board").click()
    ui.dialog.get_by_label("Harness").select_option("hermes")
    ui.check_accessibility()
    ui.submit("Link", Folder=project.root, Board="absent")
    expect(linked).to_contain_text("Hermes has no board absent")

    hermes.kanban("boards", "create", "absent")
    ui.button("Sync now").click()
    expect(linked).to_contain_text("board absent · in step")
    assert card.task.kanban.id
    ui.button("Stop syncing").click()
    expect(linked).to_be_hidden()
    assert not card.task.kanban.id


@pytest.mark.slow
@pytest.mark.parametrize("phone", [False, True], ids=["desk", "phone"])
def test_a_field_that_takes_the_focus_is_not_left_under_a_long_forms_buttons(shared_stack, open_workspace, phone):
    ui = open_workspace(shared_stack, phone=phone)
    ui.open("unattended")
    ui.button("New schedule").click()
    labels, footer = ui.dialog.get_by_label("Labels"), ui.dialog.locator("footer")
    ui.dialog.get_by_text("The rest of the handoff").click()
    short_of_the_edge = labels.evaluate("field => innerHeight - field.getBoundingClientRect().bottom")
    ui.page.locator(".dialog-scrim").evaluate("(scrim, by) => scrim.scrollBy(0, by)", 2 - short_of_the_edge)
    labels.focus()
    field = labels.bounding_box()
    assert field["y"] + field["height"] <= footer.bounding_box()["y"]
