"""A stack from `trussctl` and the terminal UI, on a real harness."""

import pytest

from tests.clients.driver import Driver
from tests.clients.tui import open_tui
from tests.harnesses.rigs.all import RIGS
from tests.support.cards import GOOD_WORK, new_project
from tests.support.scripted_model import Step
from truss_api.v1 import work_pb2 as pb
from truss_clients.tui.review.worktree import WorkReview
from truss_clients.tui.view import Page

pytestmark = pytest.mark.slow


@pytest.mark.timeout(600)
def test_a_chat_and_a_card_are_stacked_and_merged_in_turn(bare_stack, model, tmp_path):
    rig, project = RIGS["mm"](bare_stack, model), new_project(tmp_path / "shop")
    bare_stack.start()
    cli, agent = Driver(bare_stack, project.path), ("-H", "mm", "--approve", "all")

    def doing(name, command):
        return model.script(name, *rig.shell(command), Step("Done."))

    def newest():
        return cli.out("worktree", "list", "-q").split()[0]

    cli("run", "-w", *agent, "--title", "Lower", doing("lower", GOOD_WORK))
    lower = newest()
    assert f"trussctl worktree check {lower[:8]}" in cli.refusal("run", "--on", lower, *agent, "Go on")
    cli("worktree", "check", lower)
    ran = cli("run", "--on", lower, *agent, "--title", "Upper", doing("upper", "cp work.txt upper.txt"))
    assert "It stands on “Lower”" in ran.stderr
    upper = newest()
    assert "Merge that first" in cli("worktree", "merge", upper, "--yes", check=False).stderr
    assert "work.txt" not in cli.out("worktree", "diff", upper)

    card = cli.out("task", "add", "Top", "--on", lower, "--prompt", doing("top", "cp upper.txt top.txt"))
    [moved] = cli.json("worktree", "stack", card, "--on", upper)
    assert moved["stack"]["belowId"] == upper
    cli("task", "run", card, *agent)
    cli("task", "wait", card)
    assert "“Upper”" in cli.out("task", "show", card)
    assert "stand on itself" in cli.refusal("worktree", "stack", lower, "--on", card)

    cli("worktree", "merge", lower, "--yes", "--squash")
    cli("worktree", "wait", upper, "--for", "ready")
    assert "It stands on main." in cli("worktree", "unstack", card).stderr
    for each in (card, upper):
        cli("worktree", "merge", each, "--yes", "--rebase")
    assert project.git("log", "--reverse", "--format=%s", "main").splitlines() == ["Change", "Lower", "Top", "Upper"]
    assert (project / "top.txt").read_text() == "good\n"


async def test_the_terminal_puts_one_on_another_and_takes_it_off(api, shared_stack, start):
    lower, upper = start(GOOD_WORK, title="The [b]lower"), start("touch upper.txt", title="Upper")
    lower.check()
    async with open_tui(shared_stack) as ui:
        await ui.until(lambda: lower.id in ui.app.store.worktrees, "the worktrees")
        ui.app.push_screen(Page(WorkReview(upper.id)))
        await ui.shows("Not checked yet")

        async def choose(*names):
            await ui.press("o")
            for name in names:
                await ui.shows(name)
                await ui.press(*name[:8], "enter")

        await choose("Stack it on another", "The [b]lower")
        await ui.shows("It stands on “The [b]lower”")
        upper.restacked_on(lower, pb.WORK_STATE_OPEN)
        await ui.press("m")
        await ui.shows("unstack")
        await choose("Add a card on top")
        await ui.shows("New card on top of “Upper”")
        await ui.press(*"Top", "enter")
        await ui.shows("It is on the board")
        assert [each.title for each in api.ListTasks().tasks if each.stack.below_id == upper.id] == ["Top"]
        await choose("Stack it on another", "Nothing: restack it on main")
        await ui.shows("It stands on main.")
    assert not (upper.worktree / "work.txt").exists()
