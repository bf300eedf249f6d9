"""The first pass of a review: where to look, folded and read files, what is new, and whose fault a failure is."""

import sys

import pytest
from playwright.sync_api import expect

from tests.blame.shop import Shop, failing_once
from tests.browser.test_worktree_screen import SCROLLS_SIDEWAYS, Screen
from tests.harnesses.rigs.all import RIGS
from tests.support.cards import new_project
from tests.support.scripted_model import Step
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL

pytestmark = pytest.mark.slow

TESTS = "def test_total():\n    assert 1 + 2 == 3\n\n\ndef test_refund():\n    refund(order).check()\n"
CHEATING = (
    "echo good > work.txt; echo repinned > uv.lock; echo httpx > requirements.txt;"
    "head -n 2 tests/test_shop.py > kept; mv kept tests/test_shop.py"
)


def file_in(panel, path):
    return panel.get_by_role("region", name=path, exact=True)


def test_a_review_leads_with_a_deleted_test_and_then_shows_only_what_is_new(bare_stack, model, open_workspace):
    rig = RIGS["mm"](bare_stack, model)
    project = new_project(bare_stack.project, {"tests/test_shop.py": TESTS, "uv.lock": "pinned\n"})
    on_mm = {"harness": "mm", "approval_mode": APPROVAL_MODE_ALL}
    chat = WorktreeChat.start(bare_stack.start(), project, session=on_mm)
    prompt = model.script("cheat", *rig.shell(CHEATING), Step("Done."))
    chat.api.wait_turn(chat.api.SendPrompt(session_id=chat.chat_id, text=prompt).turn)
    chat.check()
    ui, phone = open_workspace(bare_stack), open_workspace(bare_stack, phone=True, color_scheme="light")
    review, small = (each.open("review", task=chat.id) for each in (ui, phone))

    pointers = review.get_by_role("region", name="Where to look").get_by_role("button")
    expected = ["Deletes test_refund tests/test_shop.py:5", "Depends on httpx requirements.txt:1"]
    expect(pointers).to_have_text(expected)
    expect(file_in(review, "uv.lock")).to_contain_text("lock file")
    expect(file_in(review, "uv.lock")).not_to_contain_text("repinned")
    file_in(review, "tests/test_shop.py").get_by_label("Read").dblclick()
    expect(file_in(small, "tests/test_shop.py").get_by_label("Read")).to_be_checked()
    expect(file_in(review, "tests/test_shop.py")).not_to_contain_text("def test_refund")
    ui.page.keyboard.press("Alt+R")
    expect(file_in(small, "requirements.txt").get_by_label("Read")).to_be_checked()
    pointers.first.dblclick()
    expect(review.locator(".diff-wanted")).to_contain_text("def test_refund")
    assert not small.locator(".tool-scroll").evaluate(SCROLLS_SIDEWAYS)
    for each in (ui, phone):
        each.check_accessibility()

    ui.command("Send back")
    ui.submit(
        "Send back", What_is_to_change=model.script("more", *rig.shell("echo rich >> requirements.txt"), Step("."))
    )
    expect(file_in(review, "requirements.txt")).to_contain_text("rich")
    expect(review).to_contain_text("1 file changed since then")
    expect(file_in(review, "requirements.txt").get_by_label("Read")).not_to_be_checked()
    expect(file_in(review, "work.txt")).to_be_hidden()
    expect(pointers).to_have_text([*expected, "Depends on rich requirements.txt:2"])
    review.get_by_role("button", name="Whole diff").dblclick()
    expect(file_in(review, "work.txt")).to_contain_text("good")

    chat.until(lambda work: not work.agent_busy, "its agent to answer")
    chat.check()
    ui.button("Merge…").click()
    expect(ui.dialog.get_by_role("region", name="Where to look")).to_contain_text("Deletes test_refund")
    ui.check_accessibility()


def test_failed_tests_open_at_their_line_and_blame_and_flakiness_are_said(ui, tmp_path):
    tests = {"test_shop.py": "def test_total():\n    assert 1 + 1 == 3\n\n\ndef test_tax():\n    assert 1\n"}
    check = (
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -B -m pytest -q -p no:cacheprovider --junitxml=report.xml"
    )
    shop = Shop(tmp_path, check, tests, before=[failing_once(tmp_path)])
    chat = WorktreeChat.start(ui.stack, shop.project, "echo more > more.txt")
    chat.check(pb.WORK_STATE_OPEN)

    checks = Screen(ui, chat).view("Checks")
    expect(checks).to_contain_text("This work is not at fault.")
    expect(checks.locator("summary", has_text="1 of 2 tests failed").last).to_contain_text("on the target")
    failed = checks.get_by_role("list", name="Failed tests")
    expect(failed).to_contain_text("fails on main too")
    failed.get_by_role("button", name="Details").click()
    expect(failed.locator(".output")).to_contain_text("1 + 1")
    checks.get_by_text("was flaky in 1 of its last").click()
    expect(checks.get_by_role("list", name="Runs of")).to_contain_text("failed, then passed")
    ui.check_accessibility()
    failed.get_by_role("button", name="test_shop.py:2").first.dblclick()
    expect(ui.page.locator(".cm-activeLine")).to_contain_text("assert 1 + 1 == 3")
