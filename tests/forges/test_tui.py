"""Pull requests in the terminal UI at 80 by 24, on a whole stack with the fake GitLab."""

import pytest

from tests.clients.tui import open_tui
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, SETTINGS, Card
from tests.support.forges.gitlab import GitLabWorld
from tests.support.forges.gitlab_api import json_reply
from tests.support.forges.project import start_on
from tests.support.forges.world import ME, STRANGER
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import task_pb2
from truss_api.v1 import work_pb2 as pb

pytestmark = pytest.mark.slow

HOSTILE = "[red]x[/] \x1b[2J"
SHOWN = r"[red]x[/] \x1b[2J"


@pytest.fixture
def forge(bare_stack, tmp_path):
    bare_stack.env["TRUSS_POLL_SECONDS"] = "0.5"
    with GitLabWorld(tmp_path / "forge") as world:
        started = start_on(bare_stack, world, {"truss.toml": SETTINGS})
        fake_agent.install(bare_stack.api)
        yield started


def prompts(chat):
    return "\n".join(turn.prompt.text for turn in chat.api.ListTurns(session_id=chat.chat_id).turns)


async def test_a_chats_work_goes_from_a_draft_to_a_merge_when_green(bare_stack, forge):
    repository, checkout = forge
    repository.protect(approvals=1, jobs=["test"])
    chat = WorktreeChat.start(bare_stack, checkout, GOOD_WORK, title="Say good")
    async with open_tui(bare_stack, chat.chat_id) as ui:
        await ui.shows("F8: commit and check it")
        await ui.press("f8")
        await ui.shows("+good")
        await ui.press("p")
        await ui.shows("Open a pull request on", "→ origin/main", "Say good", "grep -q good work.txt", "Ctrl-S")
        await ui.press(*" now", "escape")
        await ui.shows("Enter: open a pull request")
        await ui.press("enter")
        await ui.shows("Say good now")
        await ui.click("Add its transcript")
        await ui.until(lambda: GOOD_WORK in ui.app.screen.query_one("TextArea").text, "the transcript")
        await ui.click("Draft")

        refusal = json_reply(400, {"message": "Closed"})
        repository.world.intercept = lambda request: refusal if request.method == "POST" else None
        await ui.press("ctrl+s")
        await ui.shows("no pull request was opened", "Closed", "Say good now", "Draft: yes")
        repository.world.intercept = lambda request: None
        await ui.press("ctrl+s", "ctrl+s")
        await ui.shows("!1", "Enter: mark it ready for review")
        (pull,) = repository.pulls()
        assert (pull.title, pull.draft, GOOD_WORK in pull.body) == ("Say good now", True, True)

        repository.report_job(pull.head_commit, "test", "failed", log=f"FAILED: no full stop {HOSTILE}")
        await ui.shows("1 of 1 job failed", "✗ test (failed", "FAILED: no full stop [red]x[/]", "Enter: send that")
        await ui.press("enter")
        await ui.until(lambda: "no full stop" in prompts(chat), "the job to reach the agent")
        await ui.press("escape")
        await ui.shows("!1 1 of 1 job failed", "echo: ")
        await ui.press(*["pageup"] * 5)
        await ui.shows("Sent to the agent.")

        chat.run("echo good. > work.txt")
        await ui.press("f8")
        await ui.shows("+good.")
        await ui.press("p")
        await ui.shows("to !1?", "It has passed")
        await ui.press("y")
        await ui.shows("Pushed", "Enter: mark it ready for review")
        await ui.press("enter")
        await ui.shows("Mark !1 ready for review")
        await ui.press("y")
        await ui.shows("Enter: merge it when green")
        assert (repository.pulls()[0].draft, repository.pulls()[0].title) == (False, "Say good now")

        repository.review(1, lines=[("work.txt", 1, HOSTILE)], by=STRANGER)
        await ui.shows("Thread on work.txt:1", "stranger, who may not write", SHOWN)
        for deed, then in ("send", None), ("reply", "Thanks"), ("resolve", None):
            await ui.press("t")
            await ui.shows("Which thread")
            await ui.press("enter")
            await ui.shows("The thread on work.txt:1")
            await ui.press(*deed, "enter")
            if then:
                await ui.shows("Your answer")
                await ui.press(*then, "enter")
                await ui.shows(f"│ {then}")
            await ui.until(lambda: "[red]x[/]" in prompts(chat), "the thread to reach the agent")
        await ui.shows("1 thread is resolved")
        assert repository.remarks(1)[-1] == (ME, "Thanks") and repository.request(1).discussions[0].resolved

        chat.until(lambda work: not work.agent_busy, "its agent to rest")
        await ui.press("m")
        await ui.shows("through !1 when it is green?", "Not now:")
        await ui.press("y")
        await ui.shows("Merges when green")
        assert repository.pulls()[0].state == "open"
        repository.report_job(repository.pulls()[0].head_commit, "test", "passed")
        repository.review(1, "approve")
        await ui.shows("Merged into main")
    chat.rests(pb.WORK_STATE_MERGED)
    assert (repository.pulls()[0].state, (checkout / "work.txt").read_text()) == ("merged", "good.\n")


async def test_a_cards_pull_request_is_on_the_board_and_is_merged_as_its_project_allows(bare_stack, forge):
    repository, checkout = forge
    repository.allow_methods("squash")
    card = Card.add(bare_stack, checkout, GOOD_WORK).dispatch()
    commit = card.rests(task_pb2.TASK_STATE_REVIEW).verification.commit
    repository.report_job(commit, "test", "failed", log="boom")
    bare_stack.api.PushWork(worktree_id=card.id, commit=commit, pull={"title": "A card"})
    async with open_tui(bare_stack) as ui:
        await ui.click("Board")
        await ui.shows("!1 1 of 1 job failed")
        await ui.click("Inbox")
        await ui.shows("!1: 1 of 1 job failed")
        await ui.press("enter")
        await ui.shows("✗ test (failed", "boom", "+good")
        repository.report_job(commit, "test", "passed")
        await ui.shows("!1: Ready to merge", "✓ test (passed")
        await ui.press("m")
        await ui.shows(f"Squash {commit[:8]} into main through !1?")
        await ui.press("y")
        await ui.shows("!1: Merged")
    assert repository.request(1).squash_commit


async def test_work_whose_checks_failed_goes_only_to_a_draft(bare_stack, forge):
    repository, checkout = forge
    chat = WorktreeChat.start(bare_stack, checkout, "echo bad > work.txt")
    chat.check(pb.WORK_STATE_OPEN)
    async with open_tui(bare_stack, chat.chat_id) as ui:
        await ui.shows("Checks failed")
        await ui.press("f8")
        await ui.shows("+bad")
        await ui.press("p")
        await ui.shows("it can only be a draft")
        await ui.click("Draft")
        await ui.press("ctrl+s")
        await ui.shows("!1 is at")
        await ui.press("o", *"green", "enter")
        await ui.shows("Keep it green?")
        await ui.press("3", "enter")
        await ui.shows("Keep green is on: 0 of 3 tries used.")
    assert repository.pulls()[0].draft


async def test_an_issue_is_attached_to_a_prompt_and_becomes_a_card_that_ends_in_a_draft(bare_stack, forge):
    repository, checkout = forge
    repository.open_issue(f"Refunds {HOSTILE}", "A cent is lost.")
    chat = bare_stack.api.CreateSession(harness="fake", folder=checkout.root).session
    async with open_tui(bare_stack, chat.id) as ui:
        await ui.shows("# for issues")
        await ui.press(*"Fix #")
        await ui.shows("#1 Refunds [red]x[/]")
        await ui.press("tab", "enter")
        await ui.until(lambda: bare_stack.api.GetSession(session_id=chat.id).session.issues, "the issue to go along")

        await ui.click("Board")
        await ui.press("a")
        await ui.shows("New card", "Issue or pull request")
        for field, text in zip(ui.app.screen.query("Input"), ("", "", "true", checkout.root, "1"), strict=True):
            field.value = text
        await ui.press("enter")
        await ui.shows("Run it now?")
        await ui.press("escape")
        await ui.shows("BACKLOG", "Refunds")
        await ui.press("o", *"draft", "enter")
        await ui.shows("push it unread")
        await ui.press(*"fake", "enter")
        await ui.shows("Permissions for fake")
        await ui.press("enter")
        await ui.until(lambda: bare_stack.api.ListTasks().tasks[0].dispatch.draft_pull, "the card to be run")
    assert [issue.label for issue in bare_stack.api.ListTasks().tasks[0].issues] == ["#1"]
