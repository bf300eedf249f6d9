"""The terminal UI, at 80 by 24 unless it says otherwise."""

import asyncio
import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.browser.played_chat import long_chat
from tests.clients.driver import exit_status
from tests.clients.tui import open_tui
from tests.server.played_node import PlayedNode
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, doing, new_project
from tests.support.fake_agent import script
from truss_api.v1 import task_pb2
from truss_clients.tui.drawing import blocks

HOSTILE = "[bold red]x[/] [/oops] <b>y</b> &#x202e; \x1b[2J"
SHOWN = r"[bold red]x[/] [/oops] <b>y</b> &#x202e; \x1b[2J"


async def test_a_chat_is_started_completed_approved_and_queued_by_keys(cli):
    (cli.folder / "needle.txt").touch()
    async with open_tui(cli.stack) as ui:
        await ui.until(lambda: ui.app.store.harnesses, "harnesses")
        await ui.press("ctrl+n", *"fake", "enter")
        await ui.shows("Folder")
        ui.app.focused.value = "/nowhere"
        await ui.press("enter")
        await ui.shows("does not exist")
        ui.app.focused.value = str(cli.folder)
        await ui.press("enter")
        await ui.shows("New chat", "Message.")

        await ui.press(*"see @nee")
        await ui.shows("@needle.txt")
        await ui.press("tab", "ctrl+j", *"now", "enter")
        await ui.shows("echo: see @needle.txt")
        await ui.press("up")
        assert ui.pane.composer.field.text == "see @needle.txt \nnow"

        await ui.send(
            script({"say": f"# Plan\n\n**Bold** {HOSTILE}"}, {"shell": "echo ran > ran.txt"}, {"shell": "rm x"})
        )
        await ui.shows(f"Bold {SHOWN}", "echo ran > ran.txt", "Allow")
        await ui.press("escape", *"y/", "backspace", "enter")
        await ui.shows("queued 1: y")
        assert not (cli.folder / "ran.txt").exists()
        await ui.press("escape")
        await ui.answer("y")
        await ui.shows("✓ $ echo ran", "| rm x")
        await ui.answer("r")
        await ui.press(*"no", "enter")
        await ui.shows("Denied by trussctl: no", "echo: y")
        assert (cli.folder / "ran.txt").exists()

        await ui.send(f"/rename {HOSTILE}")
        await ui.until(lambda: SHOWN in ui.screen.split("\n")[1], "the title")
        await ui.press("ctrl+p", *"oops")
        await ui.shows(f"Chat: {SHOWN}")
        await ui.press("escape", "f7", *"oops")
        await ui.shows("Plan **Bold**")


async def test_text_comes_once_across_a_hub_restart_and_it_says_when_it_is_offline(bare_stack):
    api = bare_stack.start().api
    fake_agent.install(api)
    session, go = api.CreateSession(harness="fake", folder=str(bare_stack.project)).session, bare_stack.root / "go"
    words = [f"w{number} " for number in range(60)]
    steps = [*({"say": word} for word in words[:30]), {"wait_for": str(go)}, *({"say": word} for word in words[30:])]
    api.SendPrompt(session_id=session.id, text=script(*steps))
    async with open_tui(bare_stack, session.id) as ui:
        await ui.shows("w29")
        bare_stack.kill_hub()
        go.touch()
        await ui.shows("Offline")
        await ui.send("meanwhile")
        await asyncio.to_thread(bare_stack.start_hub)
        await ui.shows("echo: meanwhile")
        reply = "\n".join(line for line in ui.pane.chat_log.text.split("\n") if not re.search('["▌{}]', line))
        assert re.findall(r"w\d+", reply) == [word.strip() for word in words]
        assert "Offline" not in ui.screen


async def test_a_card_is_run_reviewed_and_merged_and_the_other_views_work(cli):
    project = new_project(cli.folder / "shop")
    card = Card.add(cli.stack, project, GOOD_WORK, title=f"Mend {HOSTILE}")
    async with open_tui(cli.stack) as ui:
        await ui.click("Board")
        await ui.shows(f"Mend {SHOWN}")
        await ui.press("r", *"fake", "enter")
        await ui.shows("Permissions")
        await ui.press("enter")
        await ui.shows("REVIEW 1")
        await ui.press("enter")
        await ui.shows("✓ grep -q good work.txt", "+good")
        await ui.press("m")
        await ui.shows(f"Merge {card.task.verification.commit[:8]} into main?")
        await ui.press("y")
        await ui.shows("Complete.")
        assert (card.task.state, (project / "work.txt").read_text()) == (task_pb2.TASK_STATE_COMPLETE, "good\n")

        await ui.press("f4", "a", *"Renew", "tab", *"03/04", "enter")
        await ui.shows("March")
        await ui.press("ctrl+u", "enter")
        await ui.shows("[ ] normal Renew")
        await ui.press("x")
        await ui.shows("Nothing to do")
        await ui.press("f6")
        await ui.shows("online", "Memory", "Cores")
        await ui.press("f1")
        await ui.shows("Anywhere")


@pytest.mark.slow
async def test_a_card_is_raced_and_one_attempt_merged(cli):
    project = new_project(cli.folder / "race")
    card = Card.add(cli.stack, project, GOOD_WORK, title="Race me")
    async with open_tui(cli.stack, size=(120, 30)) as ui:
        await ui.click("Board")
        await ui.shows("Race me")
        ui.app.views["board"].cards.choose(card.id)
        await ui.press("o")
        for question, answer in (("Shelve", "Race"), ("Race the card on", "fake"), ("Race fake against", "fake")):
            await ui.shows(question)
            await ui.press(*answer, "enter")
        await ui.shows("Permissions")
        await ui.press("enter")
        await ui.shows("REVIEW 1", "2 of 2 attempts are ready")
        ui.app.views["board"].cards.choose(card.id)
        await ui.press("o", *"Shelve", "enter")
        await ui.shows("Call off the race?", "All 2 attempts are dropped, 2 of them ready")
        await ui.press("n")
        winner, loser = (Card(cli.stack, project, each) for each in card.task.race.attempt_ids)
        ui.app.views["board"].cards.choose(winner.id)
        await ui.press("enter")
        await ui.until(lambda: ui.screen.count("Attempt by fake: review, +1 -0") == 2, "both attempts")
        await ui.press("m")
        await ui.shows("into main?")
        await ui.press("y")
        await ui.shows("Attempt by fake: complete", "Attempt by fake: dropped")
    assert (card.task.race.winner_id, loser.task.state) == (winner.id, task_pb2.TASK_STATE_DROPPED)


@pytest.mark.slow
async def test_a_new_card_is_run_on_a_harness_and_what_it_left_out_is_included(cli):
    project = new_project(cli.folder / "keys")
    async with open_tui(cli.stack) as ui:
        await ui.click("Board")
        await ui.press("a")
        await ui.shows("New card")
        texts = ("Add a key", doing(f"{GOOD_WORK}; touch id_rsa"), "", project.root, "")
        for field, text in zip(ui.app.screen.query("Input"), texts, strict=True):
            field.value = text
        await ui.press("enter")
        await ui.shows("Run it now?")
        await ui.press(*"fake", "enter")
        await ui.shows("Permissions for fake")
        await ui.press("enter")
        await ui.shows("Add a key", "Left out: id_rsa")
        card = Card(cli.stack, project, cli.api.ListTasks(filter={"text": "Add a key"}).tasks[0].id)
        ui.app.views["board"].cards.choose(card.id)
        await ui.press("enter")
        await ui.shows("Left out: id_rsa (looks like a key)", "1 file, +1")
        await ui.press("i")
        await ui.shows("Commit this too")
        await ui.press("enter")
        await ui.shows("2 files, +1", "Review.")
        assert "Left out" not in ui.screen
    assert "id_rsa" in project.git("ls-tree", "--name-only", card.task.branch)
    cli.api.DeleteTask(task_id=card.id)


@pytest.mark.slow
async def test_an_approval_shows_every_key_at_80_columns(cli):
    command = "pytest tests/billing/test_refunds.py::test_a_partial_refund_rounds_once --maxfail=1 && npm run lint"
    session_id = cli.begin(script({"shell": command})).session_id
    cli.api.wait_approval(session_id)
    async with open_tui(cli.stack, session_id) as ui:
        keys = "y Allow  s Always in chat  p Always in project  n Deny  r Deny, saying why"
        await ui.until(lambda: keys in ui.screen.replace("\xa0", " "), "the keys, on one line")
        await ui.shows("Always means: pytest", "npm run lint")
        await ui.press("f3")
        await ui.shows("Run this command? pytest")
        ui.app.views["inbox"].entries.choose(cli.api.ListFeed(filter={"session_id": session_id}).entries[0].id)
        await ui.until(lambda: keys in ui.screen.replace("\xa0", " "), "the keys in the inbox")
    cli.api.DeleteSession(session_id=session_id)


@pytest.mark.slow
async def test_a_chat_raises_the_budget_that_holds_it(cli):
    usage = {"sessionUpdate": "usage_update", "used": 1, "size": 100, "cost": {"amount": 2, "currency": "USD"}}
    session_id = cli.api.wait_turn(cli.begin(script({"update": usage}))).session_id
    cli.api.SetBudget(budget={"scope": "BUDGET_SCOPE_SESSION", "target_id": session_id, "limit_usd": 1})
    async with open_tui(cli.stack, session_id) as ui:
        await ui.shows("Message.")
        await ui.send("again")
        await ui.shows("/budget raises it")
        await ui.send("/budget lots")
        await ui.shows("Give an amount of dollars")
        await ui.send("/budget $5")
        await ui.shows("echo: again")


@pytest.mark.slow
async def test_a_question_is_answered_in_the_inbox_and_two_chats_stand_side_by_side(cli):
    fields = {"db": {"type": "string", "title": "Which?", "enum": ["Postgres", "SQLite"]}, "why": {"type": "string"}}
    form = {"mode": "form", "message": "Choose", "requestedSchema": {"type": "object", "properties": fields}}
    other = cli.api.wait_turn(cli.begin("hello there", title="Other")).session_id
    asking = cli.begin(script({"request": {"method": "elicitation/create", "params": form}}), title="Asking").session_id
    cli.api.wait_approval(asking)
    async with open_tui(cli.stack, other, size=(170, 40)) as ui:
        await ui.press("f3")
        await ui.shows("Asking")
        ui.app.views["inbox"].entries.choose(cli.api.ListFeed(filter={"session_id": asking}).entries[0].id)
        await ui.shows("2. SQLite")
        await ui.press("enter")
        await ui.answer("2")
        await ui.press("o", *"small", "enter")
        await ui.until(lambda: not cli.api.ListApprovals(session_id=asking).approvals, "the answer")

        await ui.press("f2", "ctrl+o")
        ui.app.chats.sessions.choose(asking)
        await ui.press("s")
        await ui.shows("echo: hello there", '"db": "SQLite"', '"why": "small"')
        await ui.until(
            lambda: ui.pane.session_id == asking and ui.pane.composer.field.has_focus, "the new pane's focus"
        )
        await ui.send("/close")
        await ui.until(lambda: len(ui.app.chats.panes) == 1 and "SQLite" not in ui.screen, "one pane")


@pytest.mark.slow
async def test_a_long_chat_opens_at_its_end_scrolls_back_and_shows_its_calls(bare_stack):
    bare_stack.start_hub()
    with contextlib.closing(PlayedNode(bare_stack)) as node:
        session_id = long_chat(node.link(), 500)
        call = {"model": "big-1", "input_tokens": 1200, "duration_ms": 900, "first_token_ms": 300}
        node.emit(session_id, {"item": {"id": "c", "status": "ITEM_STATUS_COMPLETED", "call": call}})
        async with open_tui(bare_stack, session_id) as ui:
            await ui.shows("Reply")
            held = len(ui.pane.transcript.entries)
            assert held < 100
            while len(ui.pane.transcript.entries) == held:
                await ui.press("pageup")
            await ui.press("ctrl+t")
            await ui.shows("big-1", "1,200", "▒", "cost not reported")


def test_bare_trussctl_opens_it_at_a_terminal_and_an_editor_writes_the_prompt(cli):
    session_id = cli.api.wait_turn(cli.begin("hello", title="Written outside")).session_id
    child = cli.terminal(env={"EDITOR": "printf 'from\\r\\nthe editor\\n' >"})
    child.expect("Written outside")
    child.send("\r")
    child.expect("for a new line")
    child.send("\x07")
    child.expect("the editor")
    child.send("\r")
    child.expect("echo:")
    child.send("\x11")
    assert exit_status(child) == 0
    assert cli.api.ListTurns(session_id=session_id).turns[1].prompt.text == "from\nthe editor"

    helping = cli.terminal(env={"TRUSS_NO_TUI": "1"})
    assert exit_status(helping) == 0 and "Usage" in helping.before and "Usage" in cli.out()
    assert "needs a terminal" in cli.refusal("tui")


@given(st.lists(st.sampled_from(["", "text", "```", "```py", "  more", "~~~", "- item"])))
def test_blocks_lose_nothing_and_a_finished_one_never_changes(lines):
    whole = blocks("\n".join(lines))
    assert "\n".join(whole) == "\n".join(lines)
    earlier = blocks("\n".join(lines[:-1]))[:-1]
    assert whole[: len(earlier)] == earlier


async def test_renaming_a_todo_keeps_a_deadline_that_was_set_meanwhile(cli):
    api = cli.stack.api
    todo_id = api.CreateTodo(change={"title": "Move"}).todo.id
    async with open_tui(cli.stack) as ui:
        await ui.press("f4")
        await ui.shows("Move")
        await ui.press("e")
        await ui.shows("Edit the todo")
        api.UpdateTodo(todo_id=todo_id, change={"deadline": "2040-01-05"})
        await ui.press("end", *" house", "enter")
        await ui.until(lambda: api.GetTodo(todo_id=todo_id).todo.title == "Move house", "the new title")
    assert api.GetTodo(todo_id=todo_id).todo.deadline.date == "2040-01-05"
    api.DeleteTodo(todo_id=todo_id)
