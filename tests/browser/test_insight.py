"""The panels that show inside an agent."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.played_chat import item, long_chat, ran, said
from tests.harnesses.rigs.mm import MmRig
from tests.harnesses.rigs.rig import calling
from tests.support.checkout import Checkout
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.v1.item_pb2 import ITEM_STATUS_COMPLETED, ITEM_STATUS_RUNNING


@pytest.fixture
def mm(bare_stack, model, open_workspace):
    """A chat on mm in a project, in a browser."""
    MmRig(bare_stack, model)
    Checkout(bare_stack.project).init({"AGENTS.md": "Amounts are always whole cents.\n"})
    ui = open_workspace(bare_stack.start())
    session = bare_stack.api.CreateSession(
        harness="mm", folder=str(bare_stack.project), approval_mode="APPROVAL_MODE_ALL"
    )
    return ChatPage(ui, session.session.id)


@pytest.fixture
def played(node, bare_stack, open_workspace):
    return ChatPage(open_workspace(bare_stack), node.new_session(title="Played"))


@pytest.mark.slow
def test_the_tap_is_turned_on_and_shows_each_call_its_bodies_and_what_changed(mm, model):
    ui = mm.ui
    ui.command("Trajectory")
    ui.button("Turn the tap on").click()
    expect(ui.page.locator(".toast")).to_be_visible()
    steps = (
        Step(status=429),
        *calling("bash", command="echo '<b>ran</b>'"),
        Step("All <i>done</i>.", input_tokens=900),
    )
    mm.send(model.script("work", *steps))
    trajectory = ui.panel("trajectory")
    rows = trajectory.get_by_role("option")
    expect(rows).to_contain_text(["429", "2 retry of 1", "Run echo '<b>ran</b>'", "940"])
    expect(rows.first.get_by_role("img", name="Not reported").first).to_be_visible()

    mm.replies.hover()
    mm.button("Show its model call").last.click()
    detail = trajectory.get_by_role("region", name="Call 3")
    expect(detail).to_contain_text("from the tap")
    expect(detail).to_contain_text("Rules ~")
    ui.check_accessibility()
    tools = len(model.calls[-1].body["tools"])
    for view, shows in (
        ("Response", "All <i>done</i>."),
        ("Raw", "data: [DONE]"),
        ("Request", f"{tools} tools offered"),
        ("Headers", "authorization: [redacted]"),
        ("Changes", "keeps all of call 2, and adds 2 parts"),
    ):
        detail.get_by_role("button", name=view, exact=True).click()
        expect(detail).to_contain_text(shows)
    ui.check_accessibility()

    mm.send("/new ")
    mm.send("Afresh.")
    rows.filter(has_text="4 scripted").click()
    expect(trajectory).to_contain_text(f"The prefix of call 3 breaks at part {tools + 2} (user)")
    expect(trajectory.locator("mark").last).to_have_text("Afresh.")
    ui.button("Only failures").click()
    expect(rows).to_have_count(1)
    with ui.page.expect_download() as download:
        ui.command("as HAR")
    assert len(json.loads(download.value.path().read_text())["log"]["entries"]) == 4


@pytest.mark.slow
def test_a_long_trajectory_is_filtered_zoomed_and_leads_to_the_chat(node, bare_stack, open_workspace):
    ui = open_workspace(bare_stack)
    trajectory = ui.open("trajectory", session=long_chat(node, 2000))
    expect(trajectory.locator(".figures")).to_contain_text("400")
    expect(trajectory.locator(".figures")).to_contain_text("not reported")
    expect(trajectory.get_by_role("option", name="case_200")).to_be_in_viewport()
    assert trajectory.get_by_role("option").count() < 80
    axis = trajectory.locator(".waterfall")
    fitted = axis.evaluate("box => Number(box.style.getPropertyValue('--span'))")
    ui.button("Zoom in").click()
    assert axis.evaluate("box => Number(box.style.getPropertyValue('--span'))") == pytest.approx(fitted / 2)
    trajectory.get_by_role("searchbox").fill("case_117")
    trajectory.get_by_role("option").click()
    ui.button("Show in the chat").click()
    expect(ui.panel("chat").get_by_text("pytest -k case_117").first).to_be_in_viewport()


@pytest.mark.slow
def test_the_context_panel_marks_estimates_and_never_guesses_the_window(node, played):
    ui = played.ui
    ui.command("Context")
    context = ui.panel("context")
    expect(context).to_contain_text("Nothing is known")
    compaction = {"title": "The conversation was compacted", "compaction": True}
    node.emit(
        played.id,
        *item("a", call={"input_tokens": 9000}),
        *item("b", notice=compaction),
        *ran("c", "cat big", "x" * 5000),
        *item("d", call={"input_tokens": 500, "cached_tokens": 1500}),
    )
    expect(context.locator(".figures dd")).to_have_text(["2k", "not reported", "not reported", "75%"])
    expect(context.locator("[data-compacted]")).to_have_count(1)
    expect(context.get_by_role("table").get_by_role("row").first).to_have_text("Run cat big4.9 KiB")
    node.emit(
        played.id, *item("e", notice=compaction), {"facts": {"context": {"used": 400, "size": 8000, "estimated": True}}}
    )
    expect(context.locator(".figures dd")).to_have_text(["~400", "8k", "~5%", "75%"])
    ui.check_accessibility()


@pytest.mark.slow
def test_subagents_are_a_live_tree_beside_the_plan(node, played):
    ui = played.ui
    ui.command("Subagents")
    panel = ui.panel("subagents")
    outer = {"subagent": {"name": "explore", "description": "Map the code"}}
    node.emit(
        played.id,
        *item("plan", plan={"entries": [{"text": "Find the bug", "status": ITEM_STATUS_RUNNING}]}),
        *item("outer", status=ITEM_STATUS_RUNNING, **outer),
        *item("inner", parent_id="outer", subagent={"description": "Read the tests"}),
        *item("call", parent_id="outer", call={"subagent_id": "outer", "input_tokens": 1200, "output_tokens": 34}),
        *said("note", "Only the subagent said this.", parent_id="outer"),
    )
    expect(panel).to_contain_text("Find the bug")
    expect(panel.get_by_role("link").first).to_contain_text("Working · explore · 0 tool calls · 1.2k in, 34 out")
    expect(panel.locator("li li")).to_contain_text("tokens not reported")
    node.emit(played.id, *item("outer", status=ITEM_STATUS_COMPLETED, **outer))
    expect(panel.get_by_role("link").first).to_contain_text("Finished")
    ui.check_accessibility()
    panel.get_by_role("link").first.click()
    expect(ui.panel("chat")).to_contain_text("Only the subagent said this.")


@pytest.mark.slow
def test_costs_quotas_and_a_budget_that_holds_a_prompt(node, played):
    ui = played.ui
    quota = {"name": "five hour", "used_fraction": 0.4, "reset_time": {"seconds": 2**32}}
    node.emit(
        played.id,
        *item("a", call={"model": "big", "cost_usd": 4.12}),
        *item("b", call={"model": "odd", "input_tokens": 5}),
        {"facts": {"quotas": [quota]}},
    )
    ui.page.get_by_role("link", name="Today $4.12+").click()
    cost = ui.panel("cost")
    cost.get_by_role("button", name="Model").click()
    expect(cost.get_by_role("row")).to_contain_text(["Model", "$4.12", "unknown"])
    expect(cost.locator(".heat i").last).to_have_attribute("data-level", "4")
    expect(cost.get_by_role("list", name="Quotas")).to_contain_text("40% used")
    ui.button("Set a budget").click()
    ui.submit("Save", US_dollars="4")
    expect(cost.get_by_role("list", name="Budgets")).to_contain_text("$4.12 of $4.00")
    ui.check_accessibility()

    prices = cost.get_by_role("list", name="Prices")
    expect(prices).to_contain_text("No price is known for 1 call")
    ui.button("Price odd").click()
    ui.submit("Save", Input="200000", Output="0")
    expect(prices).to_have_text("odd$200000 input · $0 output")
    expect(cost.get_by_role("row")).to_contain_text(["Model", "$4.12", "~$1.00"])
    ui.button("Remove the price of odd").click()
    expect(cost.get_by_role("row")).to_contain_text(["Model", "$4.12", "unknown"])
    ui.button("Change the budget: Each card").click()
    expect(ui.dialog.get_by_label("US dollars")).to_be_focused()
    ui.submit("Save", US_dollars="35")
    expect(cost.get_by_role("list", name="Budgets")).to_contain_text(re.compile(r"^A day.*Each card\$35.00"))

    ui.tab("Played").click()
    played.send("one more")
    expect(played.log).to_contain_text("The prompt waits. $4.12 is spent of today's budget")
    ui.tab("Cost").click()
    ui.button("Remove the budget: A day, in all").click()
    assert node.take().start_turn.text == "one more"


@pytest.mark.slow
def test_a_skill_is_made_edited_disabled_trashed_and_restored(mm):
    ui, skills = mm.ui, mm.ui.stack.project / "skills"
    Checkout(skills).write({"broken/SKILL.md": "no front matter"})
    ui.page.get_by_role("link", name="Skills").click()
    panel = ui.panel("skills")
    expect(panel).to_contain_text("It has no front matter")
    ui.button("New skill for mm").click()
    ui.submit("Create", Name="deploy", Description="How we ship")
    ui.button("Edit").click()
    ui.panel("editor").get_by_role("textbox").press("Control+End")
    ui.page.keyboard.type("Never on a Friday.")
    ui.button("Save").click()
    wait_for(lambda: "Friday" in (skills / "deploy/SKILL.md").read_text(), "the save")
    ui.check_accessibility()

    row = panel.get_by_role("listitem").filter(has_text="deploy")
    row.get_by_role("button", name="Disable").click()
    expect(row).to_contain_text("disabled")
    assert not (skills / "deploy").exists()
    ui.button("Actions for deploy").click()
    ui.page.get_by_role("menuitem", name="trash").click()
    ui.button("Restore").click()
    expect(row.get_by_role("button", name="Disable")).to_be_visible()
    assert "Friday" in (skills / "deploy/SKILL.md").read_text()


@pytest.mark.slow
def test_a_memory_file_is_listed_with_its_size_and_opened(mm):
    mm.ui.command("Memory")
    expect(mm.ui.panel("memory").get_by_role("listitem")).to_contain_text("AGENTS.md32 bytes")
    mm.ui.check_accessibility()
    mm.ui.button("Edit AGENTS.md").click()
    expect(mm.ui.panel("editor")).to_contain_text("whole cents")


@pytest.mark.slow
def test_a_hit_opens_at_its_place_from_the_palette_and_the_panel(node, bare_stack, open_workspace):
    long_chat(node, 600)
    ui = open_workspace(bare_stack)
    ui.command("pytest -k case_17")
    expect(ui.panel("chat").get_by_text("pytest -k case_17").first).to_be_in_viewport()
    search = ui.open("search", text="reply 23.")
    expect(search.get_by_role("listbox").get_by_role("option").locator("mark").first).to_have_text("Reply")
    ui.check_accessibility()
    search.get_by_role("listbox").get_by_role("option").click()
    expect(ui.panel("chat").get_by_text("Reply 23.")).to_be_in_viewport()
    search.get_by_label("Kinds").select_option(label="Prompt")
    expect(search).to_contain_text("Nothing matches")


@pytest.mark.slow
def test_the_timeline_is_filtered_and_shows_an_entry_whole(ui, chat):
    chat.play({"shell": "echo audited"})
    chat.button("Allow").click()
    chat.expect_idle()
    timeline = ui.open("timeline", chat=chat.id)
    timeline.get_by_label("Kinds").select_option("approval")
    expect(timeline.get_by_role("listbox").get_by_role("option")).to_contain_text(["Allowed: echo audited", "Asked"])
    timeline.get_by_label("Actors").select_option("Chrome on Linux")
    ui.check_accessibility()
    expect(timeline.get_by_role("listbox").get_by_role("option")).to_have_count(1)
    timeline.get_by_role("listbox").get_by_role("option").click()
    expect(ui.dialog).to_contain_text('"allowed": true')
