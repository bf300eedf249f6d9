"""`make screenshots`: the manual's pictures, of the pinned harnesses at work on the scripted model."""

import asyncio
import contextlib
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.workspace import Workspace
from tests.clients.tui import open_tui
from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS
from tests.hosts.remote import Remote
from tests.support import chromium
from tests.support.cards import Card, new_project
from tests.support.checkout import Checkout
from tests.support.forges.gitea import GiteaWorld
from tests.support.forges.project import start_on
from tests.support.scripted_model import ScriptedModel, Step, ToolCall
from tests.support.stack import Stack
from tests.support.tool_user import ToolUser
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1.task_pb2 import TASK_STATE_RUNNING

REFUNDS = """from money import cents


def refund_total(lines):
    return sum(cents(line.share) for line in lines)
"""
BEFORE = "    return sum(cents(line.share) for line in lines)"
AFTER = "    exact = sum(line.share for line in lines)\n    return cents(exact)"
MONEY = 'def cents(amount):\n    """Rounds to a whole cent."""\n    return round(amount, 2)\n'
TEST = """from types import SimpleNamespace
from unittest import TestCase

from refunds import refund_total


class Refunds(TestCase):
    def test_thirds_add_up(self):
        lines = [SimpleNamespace(share=10 / 3)] * 3
        self.assertEqual(refund_total(lines), 10)
"""
FINDING = (
    "Each line is rounded **before** the sum, so three lines of `3.333` lose a cent. "
    "Rounding once, after the sum, keeps the total exact."
)
# What each shows once it is drawn.
PANELS = {
    "trajectory": "from the tap",
    "context": "In the last request",
    "subagents": "Finished",
    "cost": "billing-api",
    "skills": "front matter",
    "memory": "of instructions",
    "search": "to a whole cent",
    "timeline": "Asked",
}
SKILLS = {
    "release/SKILL.md": "---\nname: release\ndescription: Tag a release and write its notes\n---\n",
    "migrations/SKILL.md": "# Migrations\n",
}


def start_work(stack, model):
    """Returns the chat that the pictures show, once it waits for a person."""
    claude, pi, mm = (RIGS[name](stack, model) for name in ("claude", "pi", "mm"))
    (stack.user_home / ".bash_profile").write_text(r"PS1='\[\e[36m\]\w\[\e[0m\] $ '")
    stack.env.update(SHELL=str(stack.bin / "bash"), TRUSS_HOST_NAME="laptop")
    stack.start()
    billing = Checkout(stack.user_home / "src/billing-api").init(
        {"refunds.py": REFUNDS, "money.py": MONEY, "CLAUDE.md": "Amounts are exact until they are shown.\n"}
    )
    Checkout(stack.user_home / ".claude/skills").write(SKILLS)
    stack.api.SetBudget(budget={"scope": "BUDGET_SCOPE_DAY", "limit_usd": 2})
    billing.git("switch", "--create", "fix/refunds")
    store = Checkout(stack.user_home / "src/storefront").init({"README.md": "# Storefront\n"})
    for rig, folder, title in (
        (mm, store, "Release notes"),
        (pi, store, "Flaky checkout test"),
        (pi, billing, "Invoice PDF export"),
    ):
        Chat(rig, folder=folder.root, title=title).run(title)

    reads = [ToolCall("Read", {"file_path": str(billing / name)}) for name in ("refunds.py", "money.py")]
    edit = ToolCall("Edit", {"file_path": str(billing / "refunds.py"), "old_string": BEFORE, "new_string": AFTER})
    found = model.script("callers", Step("Only the refund endpoint calls it.", input_tokens=6100, delay=0.05))
    task = {"description": "Find its callers", "subagent_type": "Explore", "prompt": found, "run_in_background": False}
    prompt = "Partial refunds are a cent short on multi-line orders. Find out why and fix it."
    marker = model.script(
        "refunds",
        Step(tools=[*reads, ToolCall("Agent", task)], input_tokens=18_200, cached_tokens=0, delay=0.05),
        Step(FINDING, tools=[edit], input_tokens=900, cached_tokens=18_200, output_tokens=212, delay=0.03),
        Step(status=429),
        Step(
            tools=[ToolCall("Bash", {"command": 'pytest -q && git commit -am "Round refunds once"'})],
            input_tokens=400,
            cached_tokens=19_100,
            output_tokens=96,
            delay=0.1,
        ),
    )
    # Claude Code sends this file along, so the script is chosen with no marker in the prompt.
    (stack.user_home / ".claude/CLAUDE.md").write_text(marker)
    chat = Chat(claude, folder=billing.root, title="Fix refund rounding", model="claude-sonnet-4-5", tap=True)
    chat.send(prompt)
    first = chat.approval()
    if first.tool.diffs:
        chat.allow(first)
        chat.approval()
    return chat


def show_desk(ui, chat):
    expect(ui.open("chat", session=chat.id).locator(".approval")).to_be_visible()
    ui.command("Invoice PDF export")
    ui.tab("Fix refund rounding").click()
    ui.tab("Welcome").click(button="middle")
    for name in ("Trajectory", "Context", "Git"):
        ui.command(name)
    ui.tab("Trajectory").click()
    ui.command("Terminal")
    expect(ui.panel("terminal")).to_contain_text("billing-api $")
    ui.page.keyboard.type("git status --short --branch\n")
    expect(ui.panel("terminal")).to_contain_text("M refunds.py")
    ui.panel("trajectory").get_by_role("option", name="retry of").click()
    ui.tab("Fix refund rounding").click()
    ui.page.mouse.move(120, 700)


def take_panels(ui, chat, folder):
    ui.page.set_viewport_size({"width": 1100, "height": 720})
    for name, shows in PANELS.items():
        params = {"search": {"text": "round"}, "timeline": {"chat": chat.id}}.get(name, {"session": chat.id})
        panel = ui.open(name, **params)
        ui.tab("Welcome").click(button="middle")
        if name == "trajectory":
            panel.get_by_role("option").filter(has_text="claude").nth(2).click()
        expect(panel).to_contain_text(shows)
        panel.screenshot(path=folder / f"{name}.png")
        ui.command("Reset the layout")
        expect(ui.panel("welcome")).to_be_visible()
        ui.page.wait_for_function(f"() => !localStorage['truss.layout'].includes('{name}')")


async def take_terminal(stack, chat, folder):
    async with open_tui(stack, chat.id, size=(124, 36)) as ui:
        await ui.until(lambda: ui.pane.card and ui.pane.card.has_class("armed"), "the approval")
        await ui.shows("billing-api", "pytest")
        # It names fonts to fetch, which a page in the manual must not.
        (folder / "tui.svg").write_text(re.sub(r"@font-face \{.*?\}", "", ui.app.export_screenshot(), flags=re.DOTALL))


def take_monitor(stack, chat, folder, browser):
    # mm's command line would show where this checkout is.
    for session in stack.api.ListSessions().sessions:
        if session.harness == "mm":
            stack.api.CloseSession(session_id=session.id)
    with contextlib.closing(Remote(stack.root / "rack", stack, "rack1")) as rack:
        rack.join()
        ui = Workspace(browser, stack, viewport={"width": 1280, "height": 900})
        monitor = ui.open("monitor")
        expect(monitor).to_contain_text(chat.session.title)
        wait_for(lambda: len(stack.api.GetVitals().history) > 20, "some history", 120)
        monitor.screenshot(path=folder / "monitor.png")
        ui.context.close()
    stack.api.RemoveHost(host_id=rack.name)


def round_refunds(claude, project):
    """Returns a chat that has done that in a worktree."""
    stack, model = claude.stack, claude.model
    choice = {"title": "Round refunds once", "worktree": {"branch": "fix/refund-rounding"}}
    chat = Chat.allowing_all(claude, folder=project.root, model="claude-sonnet-4-5", **choice)
    top = chat.session.folder
    changes = [
        ToolCall("Edit", {"file_path": f"{top}/refunds.py", "old_string": BEFORE, "new_string": AFTER}),
        ToolCall("Write", {"file_path": f"{top}/test_refunds.py", "content": TEST}),
    ]
    marker = model.script(
        "rounding",
        Step(tools=[ToolCall("Read", {"file_path": f"{top}/{name}"}) for name in ("refunds.py", "money.py")]),
        Step(FINDING, tools=changes),
        Step("A refund is now rounded once, and a test covers three lines of a third each."),
    )
    (stack.user_home / ".claude/CLAUDE.md").write_text(marker)
    chat.run("Partial refunds are a cent short on multi-line orders. Find out why and fix it.")
    return chat


def take_work(stack, model, folder, browser):
    stack.link("python", sys.executable)
    settings = 'checks = ["python -m compileall -q .", "python -m unittest"]\n'
    files = {"truss.toml": settings, ".gitignore": "__pycache__\n", "refunds.py": REFUNDS, "money.py": MONEY}
    chat = round_refunds(RIGS["claude"](stack, model), new_project(stack.user_home / "src/orders", files))
    ui = Workspace(browser, stack, viewport={"width": 1440, "height": 990})
    panel = ui.open("chat", session=chat.id)
    ui.tab("Welcome").click(button="middle")
    ui.button("Commit and check").click()
    expect(ui.button("Merge…")).to_be_enabled()
    expect(panel).to_contain_text("as checked")
    ui.page.mouse.move(1100, 800)
    ui.page.screenshot(path=folder / "work.png")


def take_pull(root, model, folder, browser):
    """On a stack of its own, since a node is given its login when it starts."""
    for name in ("forge", "stack"):
        (root / name).mkdir(parents=True)
    with GiteaWorld(root / "forge") as world, contextlib.closing(Stack(root / "stack")) as stack:
        claude = RIGS["claude"](stack, model)
        stack.link("python", sys.executable)
        stack.env.update(TRUSS_HOST_NAME="laptop", TRUSS_POLL_SECONDS="0.3")
        files = {"truss.toml": 'checks = ["python -m unittest"]\n', ".gitignore": "__pycache__\n"}
        repository, project = start_on(stack, world, {**files, "refunds.py": REFUNDS, "money.py": MONEY})
        chat = round_refunds(claude, project)
        work = WorktreeChat(stack, project, chat.session)
        commit = work.check().verification.commit
        stack.api.PushWork(worktree_id=work.id, commit=commit, pull={})
        work.until(lambda work: work.pull.number, "its pull request")
        for name in ("build", "test"):
            repository.report_job(commit, name, "passed")
        repository.report_job(commit, "lint", "failed", log='refunds.py:6: error: Returning Any from "refund_total"')
        repository.review(1, lines=[("refunds.py", 5, "Is `share` ever `None`?")])
        ui = Workspace(browser, stack, viewport={"width": 1440, "height": 900})
        panel = ui.open("chat", session=chat.id, view="checks")
        ui.tab("Welcome").click(button="middle")
        expect(panel.get_by_role("log")).to_contain_text("Returning Any")
        panel.get_by_text("1 thread, 1 open").click()
        ui.page.mouse.move(1100, 850)
        ui.page.screenshot(path=folder / "pull.png")
        ui.context.close()


def take_board(stack, model, folder, browser):
    pi = RIGS["pi"](stack, model)
    check = f"{sys.executable} -m compileall -q ."
    (stack.bin / "check").write_text(f"#!/bin/sh\n{check}\n")
    (stack.bin / "check").chmod(0o755)
    files = {"truss.toml": 'checks = ["check"]\n', ".gitignore": "__pycache__\n", "refunds.py": REFUNDS}
    project = new_project(stack.user_home / "src/payments", files)

    def card(title, *steps, **draft):
        marker = model.script(title.split()[0], *steps, Step("Done."))
        return Card.add(stack, project, title=title, brief={"prompt": f"{title}. {marker}"}, **draft)

    allowing = {"harness": "pi", "approval_mode": "APPROVAL_MODE_ALL"}
    card("Add a changelog", *pi.shell("echo '# Changes' > CHANGES.md"), labels=["docs"]).ready(**allowing).merge()
    rewrite = pi.shell(f"cat > refunds.py <<'END'\n{REFUNDS.replace(BEFORE, AFTER)}END")
    ready = card("Round refunds once, after the sum", *rewrite, labels=["bug"]).ready(**allowing)
    card("Document the refund rules", *pi.shell("echo '# Exact until shown.' >> refunds.py")).ready(**allowing)
    card("Retry failed webhooks", *pi.shell("sleep 600"), labels=["api"]).dispatch(**allowing).reaches(
        TASK_STATE_RUNNING
    )
    card("Rotate the signing keys", risk="RISK_CRITICAL").dispatch(**allowing)
    card("Refund to the original card", dependencies=[ready.id], risk="RISK_HIGH")
    for title in ("Export invoices as CSV", "Drop the old tax table"):
        card(title, labels=["billing"])
    for name, shows in {"board": "Running", "review": "also changes"}.items():
        ui = Workspace(browser, stack)
        expect(ui.open(name)).to_contain_text(shows)
        ui.page.screenshot(path=folder / f"{name}.png")


def take_race(stack, model, folder, browser):
    """After `take_board`, whose project it uses."""
    api, root, begun = stack.api, str(stack.user_home / "src/payments"), stack.root / "begun"
    both = f"echo >> {begun}; until [ $(wc -l < {begun}) = 2 ]; do sleep 0.1; done"
    ways = "    return cents(sum(line.share for line in lines))", AFTER
    steps = [
        Step(
            tools=[
                ToolCall("bash", {"command": f"{both}; cat > refunds.py <<'END'\n{REFUNDS.replace(BEFORE, way)}END"})
            ]
        )
        for way in ways
    ]
    draft = {"folder": root, "title": "Stop losing cents in refunds", "brief": {"prompt": model.script("race", *steps)}}
    how = [{"harness": name, "approval_mode": "APPROVAL_MODE_ALL"} for name in ("pi", "mm")]
    task = api.RaceTask(task_id=api.CreateTask(draft=draft).task.id, attempts=how).task
    ui = Workspace(browser, stack)
    expect(ui.open("review", task=task.id).get_by_text("return cents(")).to_have_count(2, timeout=120_000)
    ui.page.screenshot(path=folder / "race.png")
    Card(stack, None, task.race.attempt_ids[0]).merge()
    for title, expression in (("Update the dependencies", "0 3 * * 1"), ("Look for flaky tests", "30 2 * * *")):
        cron = {"expression": expression, "time_zone": "Europe/Paris"}
        api.CreateSchedule(cron=cron, draft={"folder": root, "title": title}, dispatch=how[0])
    expect(ui.open("unattended")).to_contain_text("1 of 1")
    ui.page.screenshot(path=folder / "unattended.png")


def take_inbox(stack, folder, browser):
    ToolUser.install(stack.api)
    agent = ToolUser(stack, stack.user_home / "src/storefront", title="Audit the checkout")
    stack.api.UpdateSession(session_id=agent.id, unread=False)
    agent("post_report", title="The cart query scans every order", text="It takes **9 s** for a large shop.")
    agent("file_todo", title="Add the payment provider's test key", priority="high", deadline="tomorrow")
    ui = Workspace(browser, stack)
    ui.open("inbox").locator(".inbox-row", has_text="pytest").click()
    expect(ui.panel("inbox").locator(".approval")).to_be_visible()
    ui.page.screenshot(path=folder / "inbox.png")


def main(folder):
    with contextlib.ExitStack() as scope:
        root = Path(scope.enter_context(tempfile.TemporaryDirectory())).resolve()
        model = scope.enter_context(ScriptedModel())
        stack = scope.enter_context(contextlib.closing(Stack(root)))
        browser = scope.enter_context(contextlib.closing(chromium.launch(scope.enter_context(sync_playwright()))))
        chat = start_work(stack, model)
        for theme in ("dark", "light"):
            desk = Workspace(browser, stack, color_scheme=theme)
            show_desk(desk, chat)
            desk.page.screenshot(path=folder / f"desk-{theme}.png")
            terminal_id = desk.page.evaluate("document.querySelector('[aria-label=Terminals] a').search").split("=")[-1]
            stack.api.CloseTerminal(host_id=chat.session.host_id, terminal_id=terminal_id)
            phone = Workspace(browser, stack, phone=True, color_scheme=theme)
            expect(phone.open("chat", session=chat.id).locator(".approval")).to_contain_text("pytest")
            phone.page.screenshot(path=folder / f"phone-{theme}.png")
        take_panels(Workspace(browser, stack), chat, folder)
        with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
            pool.submit(asyncio.run, take_terminal(stack, chat, folder)).result()
        take_monitor(stack, chat, folder, browser)
        take_work(stack, model, folder, browser)
        take_board(stack, model, folder, browser)
        take_inbox(stack, folder, browser)
        take_race(stack, model, folder, browser)
        take_pull(root / "pull", model, folder, browser)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
