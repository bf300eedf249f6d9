"""Chats and cards on top of one another, in the browser, with the real mm."""

from functools import partial

import pytest
from playwright.sync_api import expect

from tests.browser.presser import Presser
from tests.browser.test_worktree_screen import SCROLLS_SIDEWAYS, Screen
from tests.support.cards import Card
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL

pytestmark = pytest.mark.slow


def restacked(chat):
    chat.until(lambda work: not work.HasField("stack") and work.state == pb.WORK_STATE_READY, "it to be restacked")


def test_a_chat_starts_on_another_waits_for_it_and_follows_its_squash(shop, open_workspace):
    lower = shop.ready_chat("Add refunds", "echo refund > src/refund.py")
    ui = open_workspace(shop.stack)
    Screen(ui, lower).pick("Start a chat on top of this…")
    press = partial(Presser(ui).press, late=True)
    expect(ui.dialog.get_by_label("On top of")).to_have_value(lower.id)
    expect(ui.dialog.get_by_label("Merge into")).to_be_hidden()
    ui.dialog.get_by_label("Title").fill("Mail a receipt")
    ui.dialog.get_by_label("Permissions").select_option(str(APPROVAL_MODE_ALL))
    ui.check_accessibility()
    press(ui.dialog.get_by_role("button", name="Start chat"), "CreateSession")
    (session,) = [each for each in shop.api.ListSessions().sessions if each.title == "Mail a receipt"]
    upper = shop.run(WorktreeChat(shop.stack, shop.project, session), "cp src/refund.py src/receipt.py")
    upper.check()

    screen = Screen(ui, upper)
    expect(screen.header).to_contain_text("on truss/add-refunds, into main")
    expect(screen.header).to_contain_text("It stands on Add refunds, so it cannot be merged before that.")
    expect(screen.button("Merge…")).to_have_count(0)
    expect(screen.button("Merge the stack…")).to_be_visible()
    expect(ui.page.locator(".sidebar").get_by_role("img", name="On top of Add refunds")).to_be_visible()
    expect(screen.view("Changes").locator(".file-diff")).to_have_count(1)
    ui.check_accessibility()

    phone = open_workspace(shop.stack, phone=True, color_scheme="light")
    review = phone.open("review", task=upper.id)
    members = review.get_by_role("list", name="Its stack").get_by_role("listitem")
    expect(members).to_contain_text(["Add refunds", "Mail a receipt"])
    assert not review.locator(".tool-scroll").evaluate(SCROLLS_SIDEWAYS)
    phone.check_accessibility()
    members.get_by_role("link", name="Add refunds").tap()
    phone.button("Merge…").tap()
    phone.dialog.get_by_label("Squash").check()
    phone.submit("Merge")

    restacked(upper)
    expect(screen.header).not_to_contain_text("add-refunds")
    press(screen.button("Merge…"))
    press(ui.dialog.get_by_role("button", name="Merge", exact=True), "MergeWork")
    upper.rests(pb.WORK_STATE_MERGED)
    assert shop.files() == ["cart.py", "receipt.py", "refund.py"]


def test_a_card_is_planned_on_another_and_taken_off_again(shop, open_workspace):
    lower = shop.card("Add coupons", "echo coupon > src/coupon.py")
    ui = open_workspace(shop.stack)
    board = ui.open("board", project=lower.task.project_id)
    press = partial(Presser(ui).press, late=False)

    def pick(card_title, item):
        board.get_by_role("button", name=f"Actions: {card_title}").click()
        press(ui.page.get_by_role("menuitem", name=item))

    pick("Add coupons", "Start a card on top of this…")
    expect(ui.dialog.get_by_label("On top of")).to_have_value(lower.id)
    ui.dialog.get_by_label("Title").fill("Expire coupons")
    press(ui.dialog.get_by_role("button", name="Add the card"), "CreateTask")
    (added,) = shop.api.ListTasks(filter={"text": "Expire coupons"}).tasks
    assert added.stack.below_id == lower.id
    expect(board.locator(f"[data-task='{added.id}']")).to_contain_text("On Add coupons")
    ui.check_accessibility()

    pick("Expire coupons", "Edit…")
    ui.dialog.get_by_label("On top of").select_option("")
    press(ui.dialog.get_by_role("button", name="Save"), "UpdateTask", "UpdateWork")
    wait_for(lambda: not Card(shop.stack, shop.project, added.id).task.HasField("stack"), "it to be taken off")
    expect(board).not_to_contain_text("On Add coupons")


def test_one_is_put_on_another_and_keeps_its_work_when_that_is_dropped(shop, open_workspace):
    lower = shop.ready_chat("Add taxes", "echo tax > src/tax.py")
    upper = shop.ready_chat("Add fees", "echo fee > src/fee.py")
    ui = open_workspace(shop.stack)
    screen, press = Screen(ui, upper), partial(Presser(ui).press, late=True)
    screen.pick("Put it on top of another…")
    expect(ui.dialog.get_by_role("option")).to_have_text(["Add taxes (truss/add-taxes)"])
    press(ui.dialog.get_by_role("button", name="Restack"), "UpdateWork")
    expect(screen.header).to_contain_text("It stands on Add taxes, so")
    assert (upper.worktree / "src/tax.py").exists()

    ui.page.locator(".sidebar").get_by_role("button", name="Actions for Add taxes").click()
    expect(ui.page.get_by_role("menuitem", name="Start a chat on top of this…")).to_be_visible()
    expect(ui.page.get_by_role("menuitem", name="Put it on top of another…")).to_have_count(0)
    ui.page.keyboard.press("Escape")

    shop.api.DropWork(worktree_id=lower.id)
    expect(screen.header).to_contain_text("which was dropped")
    press(screen.button("Take it off the stack…"))
    ui.dialog.get_by_label("Keep that one's work").check()
    press(ui.dialog.get_by_role("button", name="Take it off"), "UpdateWork")
    expect(screen.stage).to_have_text("Not checked yet")
    assert not upper.rests(pb.WORK_STATE_OPEN).HasField("stack")
    expect(screen.view("Changes").locator(".file-diff")).to_have_count(2)
