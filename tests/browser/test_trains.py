"""Merging several together in the browser, with the real mm."""

from functools import partial

import pytest
from playwright.sync_api import expect

from tests.browser.presser import Presser
from tests.browser.test_worktree_screen import SCROLLS_SIDEWAYS, Screen
from tests.support.scripted_model import Step
from truss_api.v1 import work_pb2 as pb

pytestmark = pytest.mark.slow


def row(ui, title):
    return ui.dialog.get_by_role("listitem", name=title, exact=True)


def test_what_was_shown_lands_and_the_one_at_fault_is_named(shop, open_workspace):
    ui = open_workspace(shop.stack)
    ui.command("Merge several together…")
    expect(ui.dialog).to_contain_text("Fewer than two are ready")
    ui.page.keyboard.press("Escape")

    refunds = shop.ready_chat(
        "Add refunds",
        "echo refund > src/refund.py; mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml",
    )
    coupons = shop.ready_card("Add coupons", "echo coupon > src/coupon.py")
    late = shop.ready_chat("Add fees", "echo fee > src/fee.py")
    bad = shop.ready_chat("Add taxes", "echo legacy > src/tax.py")
    # Each has passed alone. What the target has gained since fails one of them.
    shop.project.commit({"banned.txt": "legacy\n"})
    before = shop.project.git("rev-parse", "main")
    board = ui.open("board")
    press = partial(Presser(ui).press, late=True)
    press(board.get_by_role("button", name="Merge together…"))
    expect(ui.dialog.get_by_role("button", name="Merge", exact=True)).to_be_disabled()
    ui.check_accessibility()
    press(ui.dialog.get_by_role("button", name="Choose all"))
    expect(row(ui, "Add refunds")).to_contain_text(refunds.work.verification.commit[:8])
    expect(row(ui, "Add coupons").get_by_role("list", name="What will land", include_hidden=True)).to_contain_text(
        "coupon.py"
    )
    expect(row(ui, "Add refunds").get_by_role("region", name="Where to look")).to_contain_text("ci.yml")
    row(ui, "Add coupons").get_by_label("How").select_option(label="Squash")
    row(ui, "Add coupons").get_by_label("Commit message").fill("Take coupons")
    ui.check_accessibility()

    shop.run(late, "echo unseen > src/unseen.py").check()
    expect(row(ui, "Add fees")).to_contain_text("It has changed since you chose it.")
    expect(ui.dialog.get_by_role("button", name="Merge these 4")).to_be_disabled()
    row(ui, "Add fees").get_by_role("checkbox").uncheck()
    shop.hold.touch()
    shop.script(bad, Step("I will look."))
    press(ui.dialog.get_by_role("button", name="Merge these 3"), "MergeTogether")
    expect(ui.dialog.get_by_role("heading")).to_have_text("Merging 3 into main")
    ui.check_accessibility()
    assert shop.project.git("rev-parse", "main") == before
    shop.hold.unlink()

    expect(ui.dialog.get_by_role("heading")).to_have_text("2 of 3 landed in main", timeout=120_000)
    expect(row(ui, "Add taxes")).to_contain_text("At fault, and left behind.")
    expect(row(ui, "Add coupons")).to_contain_text(f"Landed as {coupons.task.merge.commit[:8]}")
    assert shop.files() == ["cart.py", "coupon.py", "refund.py"]
    assert "Take coupons" in shop.project.git("log", "--format=%s", "main").splitlines()
    ui.check_accessibility()

    runs = ui.open("runs")
    expect(runs).to_contain_text("2 of 3 landed in main. Left behind: Add taxes.")
    press(runs.get_by_role("button", name="Show the train"))
    row(ui, "Add taxes").get_by_role("link").click()
    expect(ui.dialog).to_be_hidden()
    expect(ui.panel("chat").get_by_role("region", name="Worktree")).to_contain_text("Left behind: Add taxes.")
    ui.check_accessibility()


def test_a_stack_is_chosen_whole_by_key_called_off_and_merged_from_a_phone(shop, open_workspace):
    lower = shop.ready_chat("Add refunds", "echo refund > src/refund.py")
    upper = shop.ready_chat("Mail a receipt", "echo receipt > src/receipt.py", stack_on=lower.id)
    ui = open_workspace(shop.stack, color_scheme="light")
    screen, press = Screen(ui, upper), partial(Presser(ui).press, late=False)
    press(ui.button("2 can land together…"))
    below, above = (row(ui, title).get_by_role("checkbox") for title in ("Add refunds", "Mail a receipt"))
    above.press("Space")
    expect(below).to_be_checked()
    below.press("Space")
    expect(above).not_to_be_checked()
    ui.page.keyboard.press("Escape")

    shop.hold.touch()
    # It moves the target, so the checks cannot be skipped.
    shop.project.commit({"news.md": "News\n"})
    press(screen.button("Merge the stack…"))
    press(ui.dialog.get_by_role("button", name="Merge these 2"), "MergeTogether")
    expect(ui.dialog.get_by_role("heading")).to_have_text("Merging 2 into main")
    Presser(ui).press(ui.button("Call off the train"), "StopWork", "StopWork", late=True)
    expect(ui.dialog.get_by_role("heading")).to_have_text("None of 2 landed in main")
    for each in (lower, upper):
        each.rests(pb.WORK_STATE_READY)
    assert shop.files() == ["cart.py"]
    shop.hold.unlink()

    phone = open_workspace(shop.stack, phone=True)
    phone.open("board").get_by_role("button", name="Merge together…").tap()
    phone.button("Choose all").tap()
    expect(phone.dialog.get_by_label("Commit message")).to_have_count(2)
    assert not phone.page.locator(".dialog-scrim").evaluate(SCROLLS_SIDEWAYS)
    phone.check_accessibility()
    phone.button("Merge these 2").tap()
    expect(phone.dialog.get_by_role("heading")).to_have_text("Both landed in main")
    phone.check_accessibility()
    assert shop.files() == ["cart.py", "receipt.py", "refund.py"]
