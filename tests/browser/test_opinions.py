"""A second opinion from the real mm, in the browser."""

from functools import partial

import pytest
from playwright.sync_api import expect

from tests.browser.presser import Presser
from tests.browser.test_worktree_screen import SCROLLS_SIDEWAYS, Screen
from tests.support.scripted_model import Step
from tests.support.waiting import wait_for
from truss_api.v1 import opinion_pb2 as pb
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL
from truss_api.v1.token_pb2 import ROLE_VIEWER

pytestmark = pytest.mark.slow

REFUNDS = r"printf 'def refund(lines):\n    return sum(round(x) for x in lines)\n\n\nRATE = 3\n' > src/refund.py"
FINDINGS = [
    (5, "low", "Say what RATE is a rate of."),
    (2, "high", "Each line is rounded before the sum, so a cent is lost. <b>Round once.</b>"),
    (1, "medium", "An empty order gives 0, and no error."),
]


def filing(shop, findings):
    steps = []
    for line, severity, text in findings:
        steps += shop.mm.truss("file_finding", path="src/refund.py", line=line, severity=severity, text=text)
    return steps


def waiting_for(shop, path):
    return shop.mm.shell(f"until [ -e {path} ]; do sleep 0.1; done")


def ended(chat, number):
    done = (pb.Opinion.STATE_DONE, pb.Opinion.STATE_FAILED)
    return chat.until(lambda work: work.opinion.number == number and work.opinion.state in done, "the opinion").opinion


def test_findings_are_read_kept_dismissed_and_sent_and_one_press_asks_again(shop, open_workspace, tmp_path):
    chat = shop.ready_chat("Round refunds once", REFUNDS)
    commit = chat.work.verification.commit
    ui = open_workspace(shop.stack)
    review = ui.open("review", task=chat.id)
    box, press = review.get_by_role("region", name="Second opinion"), partial(Presser(ui).press, late=True)

    shop.script(chat, *waiting_for(shop, tmp_path / "go"), *filing(shop, FINDINGS), Step("It **loses a cent**."))
    press(box.get_by_role("button", name="Choose who is asked…"))
    ui.dialog.get_by_label("Model").select_option("scripted-2")
    press(ui.dialog.get_by_role("button", name="Ask", exact=True), "AskForOpinion")
    expect(box).to_contain_text(f"by mm (scripted-2), of {commit[:8]}")
    expect(review.get_by_role("list", name="Progress")).to_contain_text("Being reviewed")
    expect(box).to_contain_text("until")
    ui.check_accessibility()
    (tmp_path / "go").touch()
    assert ended(chat, 1).state == pb.Opinion.STATE_DONE
    expect(box.locator("strong")).to_have_text("loses a cent")
    listed = box.get_by_role("article")
    expect(listed.locator("p")).to_have_text([FINDINGS[index][2] for index in (1, 2, 0)])
    in_diff = review.get_by_role("region", name="src/refund.py").get_by_role("article")
    expect(in_diff).to_have_count(3)
    expect(review.get_by_role("region", name="Your comments")).to_be_hidden()
    ui.check_accessibility()

    phone = open_workspace(shop.stack, phone=True, color_scheme="light")
    changes = Screen(phone, chat).view("Changes")
    there = changes.get_by_role("list", name="Findings").get_by_role("article")
    expect(there).to_have_count(3)
    assert not changes.locator(".tool-scroll").evaluate(SCROLLS_SIDEWAYS)
    phone.check_accessibility()
    there.last.get_by_role("button", name="src/refund.py:5").tap()
    expect(changes.get_by_role("region", name="src/refund.py").get_by_text("RATE = 3")).to_be_in_viewport()

    press(listed.nth(1).get_by_role("button", name="Dismiss"), "DeleteComment")
    press(in_diff.first.get_by_role("button", name="Keep"), "KeepFinding")
    expect(there).to_have_count(2)
    expect(there.first).to_contain_text("Kept")
    expect(review.get_by_role("region", name="Your comments")).to_contain_text("1 comment")
    shop.script(chat, *shop.mm.shell("echo '# mended' >> src/refund.py"), Step("Mended."))
    press(ui.button("Send to the agent"), "SendWorkBack")
    expect(box).to_contain_text("It is of an older commit.")
    sent = shop.api.ListTurns(session_id=chat.chat_id).turns[-1]
    assert [text[:20] in sent.prompt.text for _, _, text in FINDINGS] == [False, True, False]
    shop.api.wait_turn(sent)

    ui.page.reload()
    expect(review.get_by_role("region", name="src/refund.py")).to_contain_text("# mended")
    shop.script(chat, *filing(shop, [(1, "low", "Name it."), (2, "low", "Type it.")]), Step("Better."))
    press(box.get_by_role("button", name="(scripted-2)"), "AskForOpinion")
    second = ended(chat, 2)
    assert second.commit == chat.work.verification.commit != commit
    assert shop.api.GetSession(session_id=second.session_id).session.model == "scripted-2"
    expect(box).to_contain_text("Better.")
    expect(box).not_to_contain_text("older commit")
    count = len(shop.api.ListComments(worktree_id=chat.id).comments)
    expect(listed).to_have_count(count)
    press(box.get_by_role("button", name="Keep all"), *["KeepFinding"] * count)
    assert {each.finding.kept for each in shop.api.ListComments(worktree_id=chat.id).comments} == {True}
    box.get_by_role("button", name="Open the reviewer's chat").click()
    expect(ui.panel("chat")).to_contain_text("Better.")
    expect(ui.panel("chat").get_by_role("button", name="Edit and rewind")).to_have_count(0)
    expect(ui.panel("chat").get_by_role("textbox")).to_have_count(0)
    ui.check_accessibility()
    ui.panel("chat").get_by_role("link", name="Back to the review").click()
    expect(box).to_be_visible()


def test_one_is_stopped_its_findings_dismissed_by_key_and_a_viewer_only_reads(shop, open_workspace, tmp_path):
    chat = shop.ready_chat("Round refunds once", REFUNDS)
    shop.script(chat, *filing(shop, FINDINGS), *waiting_for(shop, tmp_path / "never"))
    ui = open_workspace(shop.stack)
    screen, press = Screen(ui, chat), partial(Presser(ui).press, late=False)
    box = screen.panel.get_by_role("region", name="Second opinion")
    expect(box).to_be_visible()
    ui.command("Second opinion…")
    ui.submit("Ask")
    expect(box.get_by_role("article")).to_have_count(3)
    expect(ui.page.locator(".sidebar")).to_contain_text("Being reviewed")

    viewer = Screen(open_workspace(shop.stack, role=ROLE_VIEWER), chat)
    expect(viewer.header).to_contain_text("Being reviewed")
    expect(viewer.header.get_by_role("button", name="Actions")).to_have_count(0)

    press(box.get_by_role("button", name="Stop", exact=True), "StopOpinion")
    expect(box).to_contain_text(ended(chat, 1).failure)
    ui.check_accessibility()
    box.get_by_role("article").first.get_by_role("button", name="Dismiss").focus()
    ui.page.keyboard.press("Enter")
    ui.page.keyboard.press("Enter")
    expect(box.get_by_role("article")).to_have_count(2)
    expect(box.get_by_role("article").first).to_be_focused()
    press(box.get_by_role("button", name="Dismiss all…"))
    ui.submit("Dismiss")
    expect(box.get_by_role("article")).to_have_count(0)
    assert not shop.api.ListComments(worktree_id=chat.id).comments


def test_findings_that_went_straight_back_are_not_offered_again(shop, open_workspace):
    settings = (shop.project / "truss.toml").read_text()
    shop.project.commit({"truss.toml": f'review = "mm:scripted-2"\nreview_rounds = 1\n{settings}'})
    chat = shop.chat("Round refunds once", REFUNDS)
    shop.script(chat, *filing(shop, FINDINGS[1:2]), Step("It loses a cent."))
    chat.api.CheckWork(worktree_id=chat.id)
    review = open_workspace(shop.stack).open("review", task=chat.id)
    box = review.get_by_role("region", name="Second opinion")
    expect(box).to_contain_text("Its findings went straight back to the author: 1 of 1 round used.")
    expect(box.get_by_role("article")).to_contain_text("Sent to the author")
    expect(box.get_by_role("button", name="Keep")).to_have_count(0)
    expect(review.get_by_role("region", name="Your comments")).to_be_hidden()
    expect(box.get_by_role("button", name="(scripted-2)")).to_be_visible()


def test_a_races_attempts_are_compared(shop, open_workspace):
    card = shop.card("Round refunds once", REFUNDS)
    attempt = {"harness": "mm", "approval_mode": APPROVAL_MODE_ALL}
    # Whichever asks first, each attempt is given the command once, since each waits until both have it.
    meeting = f"mktemp {shop.hold}-XXX; until [ $(ls {shop.hold}-* | wc -l) = 2 ]; do sleep 0.1; done; {REFUNDS}"
    shop.script(card, *shop.mm.shell(meeting), *shop.mm.shell(meeting))
    shop.api.RaceTask(task_id=card.id, attempts=[attempt] * 2)
    wait_for(lambda: card.task.race.ready == 2, "the attempts", 120)
    shop.script(card, Step("They are *alike*."))
    ui = open_workspace(shop.stack)
    review = ui.open("review", task=card.id)
    box, press = review.get_by_role("region", name="Comparison"), partial(Presser(ui).press, late=False)
    press(box.get_by_role("button", name="Choose who is asked…"))
    press(ui.dialog.get_by_role("button", name="Ask", exact=True), "AskForComparison")
    expect(box.locator("em")).to_have_text("alike")
    ui.check_accessibility()

    ui.button("Merge together…").click()
    ticks = ui.dialog.get_by_role("checkbox")
    expect(ui.dialog.get_by_role("button", name="Choose all")).to_be_disabled()
    ticks.first.check()
    expect(ticks.last).to_be_disabled()
    expect(ui.dialog).to_contain_text("Another attempt of its race is chosen.")
