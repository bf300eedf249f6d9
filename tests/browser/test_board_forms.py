"""The board's forms save only what was touched in them."""

import pytest

from tests.support.cards import new_project

pytestmark = pytest.mark.slow


def test_a_card_keeps_what_changed_while_its_form_was_open(ui, tmp_path):
    api, folder = ui.stack.api, new_project(tmp_path / "shop").root
    draft = {"folder": folder, "title": "Mend", "labels": ["old", "api"], "checks": ["cd a\n\nmake"]}
    task_id, earlier = (api.CreateTask(draft=draft).task.id for _ in range(2))
    ui.open("card", task=task_id)
    ui.button("Edit…").click()
    ui.dialog.get_by_label("Goal").fill("Mine")
    lists = {"labels": {"values": ["old", "api", "theirs"]}, "dependencies": {"values": [earlier]}}
    api.UpdateTask(task_id=task_id, title="Renamed", risk="RISK_HIGH", brief={"scope": "Theirs"}, **lists)
    theirs = api.GetTask(task_id=task_id).task
    ui.submit("Save", Labels="api, mine")

    task = api.GetTask(task_id=task_id).task
    assert (task.brief.prompt, task.brief.scope, set(task.labels)) == ("Mine", "Theirs", {"api", "mine", "theirs"})
    for field in ("title", "risk", "dependencies", "checks"):
        assert getattr(task, field) == getattr(theirs, field)


def test_the_caps_and_a_schedule_keep_what_changed_while_their_forms_were_open(ui, tmp_path):
    api = ui.stack.api
    ui.open("runs")
    ui.button("Caps").click()
    api.SetBoardLimits(limits={"max_running": 9})
    ui.submit("Save", **{"Longest run, in seconds": "600"})
    limits = api.GetBoard().board.limits
    assert (limits.max_running, limits.run_seconds) == (9, 600)

    draft = {"folder": new_project(tmp_path / "shop").root, "title": "Nightly"}
    made = api.CreateSchedule(cron={"expression": "@yearly"}, draft=draft, dispatch={"harness": "fake"}).schedule
    ui.open("unattended")
    ui.button("Actions: Nightly").click()
    ui.page.get_by_role("menuitem", name="Edit…").click()
    api.UpdateSchedule(schedule_id=made.id, prompt="Theirs", expression="@monthly")
    ui.submit("Save", Title="Mine")
    (saved,) = api.ListSchedules().schedules
    assert (saved.draft.title, saved.draft.brief.prompt, saved.cron.expression) == ("Mine", "Theirs", "@monthly")
