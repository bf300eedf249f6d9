"""Skills, memory files and practices, for two harnesses that share them."""

import re

import pytest
from playwright.sync_api import expect

from tests.harnesses.rigs.all import RIGS
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def project(bare_stack):
    return Checkout(bare_stack.project).init({"AGENTS.md": "Count in cents.\n"})


@pytest.fixture
def ui(bare_stack, model, project, open_workspace):
    for name in ("pi", "dsh"):
        RIGS[name](bare_stack, model)
    return open_workspace(bare_stack.start())


def show(ui, panel):
    return ui.open(panel, host=ui.stack.api.ListHosts().hosts[0].id, root=str(ui.stack.project))


def test_disabling_a_shared_skill_says_who_loses_it(ui, project):
    project.write({".agents/skills/ship/SKILL.md": "---\nname: ship\ndescription: How we ship\n---\n"})
    row = show(ui, "skills").get_by_role("list", name="Skills of pi").get_by_role("listitem")
    expect(row).to_contain_text("shared with dsh")
    row.get_by_role("button", name="Disable").click()
    expect(ui.dialog).to_contain_text("Disable ship for pi and dsh?")
    assert (project / ".agents/skills/ship").exists()
    ui.submit("Disable for all")
    assert not (project / ".agents/skills/ship").exists()


def test_a_memory_file_is_disabled_trashed_and_restored(ui, project):
    before, panel = project.contents(), show(ui, "memory")
    row = panel.get_by_role("list", name="Files of pi").get_by_role("listitem").filter(has_text="of instructions")
    row.get_by_role("button", name="Disable").click()
    ui.submit("Disable for all")
    expect(row).to_contain_text("disabled")
    assert list(project.contents()) == ["AGENTS.md.disabled"]
    ui.check_accessibility()
    row.get_by_role("button", name="Actions").click()
    ui.page.get_by_role("menuitem", name="trash").click()
    ui.submit("Trash for all")
    expect(panel.get_by_role("list", name="Trash").get_by_role("listitem")).to_have_count(1)
    expect(panel.get_by_label("Host and project")).to_have_value(re.compile(f":{re.escape(project.root)}$"))
    ui.button("Restore").click()
    ui.submit("Restore for all")
    assert project.contents() == before


def test_a_new_file_opens_ready_to_type(ui, project):
    def type_into(path):
        expect(ui.panel("editor").get_by_role("textbox", name=path.rpartition("/")[2])).to_be_focused()
        ui.page.keyboard.type("Typed")
        ui.page.keyboard.press("Control+s")
        wait_for(lambda: (project / path).read_text().endswith("Typed"), "the save")

    show(ui, "skills")
    ui.button("New skill for pi").click()
    ui.submit("Create", Name="deploy", Description="How we ship")
    type_into(".pi/skills/deploy/SKILL.md")
    ui.button("Preview").click()
    expect(ui.panel("editor").locator(".code-block")).to_contain_text("description: How we ship")
    expect(ui.panel("editor").get_by_role("heading")).to_have_text(["deploy"])
    show(ui, "memory")
    ui.button("Create CLAUDE.local.md").click()
    type_into("CLAUDE.local.md")
    show(ui, "practices")
    ui.button("Edit: This project").click()
    type_into("TRUSS.md")
