"""Every button of the main screens, and of the menus and dialogs that they open, pressed twice in a seeded order."""

import contextlib
import itertools
import re
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.browser.presser import Presser
from tests.browser.test_worktree_screen import Screen
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, SETTINGS, Card, doing, new_project
from tests.support.fake_agent import script
from tests.support.forges.gitea import GiteaWorld
from tests.support.forges.project import start_on
from tests.support.forges.shipped import Shipped
from tests.support.origin import Origin
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import feed_pb2
from truss_api.v1 import work_pb2 as pb


@pytest.fixture
def busy_chat(shared_stack, project, tmp_path):
    """Has asked for the first of several commands, with prompts queued. There are rows on every other screen too."""
    api = shared_stack.api
    Origin(project, tmp_path)
    session = api.CreateSession(harness="fake", folder=str(project.root), title="Busy").session
    for number in range(4):
        asks = [{"shell": f"echo {number} {each}"} for each in range(6)]
        api.SendPrompt(session_id=session.id, text=script({"say": "Line.\n\n" * 30}, *asks))
        api.PostReport(title=f"Report {number}")
        api.CreateTodo(change={"title": f"Todo {number}"})
        api.CreateTask(draft={"title": f"Card {number}", "project_id": session.project_id})
        (project / f"new-{number}.txt").write_text("new\n")
    api.wait_approval(session.id)
    yield session
    for each in api.ListSessions(include_archived=True).sessions:
        api.DeleteSession(session_id=each.id)
    api.UpdateFeed(filter={"view": feed_pb2.FEED_VIEW_ALL}, dismissed=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("screen", "expected"),
    [
        ("chat", {"AnswerApproval", "CancelTurn"}),
        ("inbox", {"UpdateFeed"}),
        ("todos", {"CreateTodo", "UpdateTodo"}),
        ("board", {"CreateTask"}),
        ("git", {"StageFiles"}),
        ("files", set()),
    ],
)
def test_nothing_happens_twice_or_to_another_row(ui, busy_chat, screen, expected):
    ui.open("chat", session=busy_chat.id)
    presser = Presser(ui)
    # These take the other buttons away. test_rewind.py presses them twice.
    spared = "(Edit and rewind|Try again|Fork)$" if screen == "chat" else "(?!)"
    presser.press_all(screen, spared, **({"session": busy_chat.id} if screen in ("chat", "git", "files") else {}))
    assert presser.changed and set(presser.changed) >= expected


SECTIONS = ("general", "harnesses", "forges", "grants", "notifications", "plugins", "hosts", "devices")
# These leave the section or the page, or open a port on the machine's network.
SPARED_IN_SETTINGS = f"(?i)({'|'.join(SECTIONS)})$|Sign out|Listen at|Add a host"


@pytest.mark.slow
def test_nothing_happens_twice_in_the_settings(stack, open_workspace):
    api = stack.api
    for number in range(3):
        chat = api.CreateSession(harness=fake_agent.install(api, f"fake-{number}"), folder=str(stack.project)).session
        api.CreateGrant(grant={"session_id": chat.id, "tool_kind": "TOOL_KIND_EXECUTE", "pattern": "true"})
        api.AddHost(name=f"rack-{number}")
    presser = Presser(open_workspace(stack))
    for section in SECTIONS:
        presser.press_all("settings", SPARED_IN_SETTINGS, section=section)
    assert set(presser.changed) >= {"RemoveHarness", "RevokeGrant", "UpdateNetwork", "RevokeToken"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["card", "chat", "race"])
def test_nothing_happens_twice_in_the_review(stack, open_workspace, tmp_path, kind):
    fake_agent.install(stack.api)
    project = new_project(tmp_path / "shop")
    numbers = itertools.count()

    def ready_work():
        steps = (GOOD_WORK, f"echo new > {next(numbers)}.txt; touch .env.{next(numbers)}")
        if kind == "chat":
            return {"task": WorktreeChat.start(stack, project, *steps).check().id}
        card = Card.add(stack, project, *steps)
        if kind == "card":
            return {"task": card.ready().id}
        stack.api.RaceTask(task_id=card.id, attempts=[{"harness": "fake"}] * 2)
        wait_for(lambda: card.task.race.ready == 2, "the attempts")
        return {"task": card.id}

    presser = Presser(open_workspace(stack))
    presser.press_all("review", renew=ready_work)
    assert set(presser.changed) >= {"CheckWork", "MergeWork"}


both_slips = pytest.mark.parametrize("late", [False, True], ids=["before the answer", "after it"])


@pytest.mark.slow
@both_slips
def test_nothing_is_fetched_pulled_or_pushed_twice(ui, project, tmp_path, late):
    origin = Origin(project, tmp_path)
    theirs = origin.commit({"theirs.txt": "theirs\n"})
    chat = ui.stack.api.CreateSession(harness="fake", folder=project.root).session
    ui.open("git", session=chat.id)
    press = partial(Presser(ui).press, late=late)

    press(ui.button("Fetch"), "FetchRemote")
    assert project.git("rev-parse", "origin/main") == theirs != project.git("rev-parse", "HEAD")
    press(ui.button("Pull origin/main"), "PullBranch")
    assert project.git("rev-parse", "HEAD") == theirs
    mine = project.commit({"mine.txt": "mine\n"}, "Mine alone")
    ui.open("git", session=chat.id)
    press(ui.button("Push main"), "PushBranch")
    assert origin.tip == mine


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    """A real Gitea, and a stack that is signed in to it."""
    folder = tmp_path_factory.mktemp("forge").resolve()
    with GiteaWorld(folder / "gitea") as world, contextlib.closing(Stack(folder / "stack")) as stack:
        stack.env["TRUSS_POLL_SECONDS"] = "0.5"
        start_on(stack, world)
        fake_agent.install(stack.api)
        yield world, stack


@pytest.mark.slow
@both_slips
def test_a_forge_is_added_and_removed_once_and_its_neighbour_stays(forge, open_workspace, late):
    world, stack = forge
    ui = open_workspace(stack)
    ui.open("settings", section="forges")
    press = partial(Presser(ui).press, late=late)

    def named():
        return {each.url for each in stack.api.ListForges().forges if not each.built_in} - {world.url}

    urls = [f"{world.url}/{name}" for name in ("one", "two")]
    for url in urls:
        press(ui.button("Add a forge"))
        ui.dialog.get_by_label("Address").fill(url)
        press(ui.dialog.get_by_role("button", name="Add", exact=True), "AddForge")
    assert named() == set(urls)
    for index, url in enumerate(urls):
        row = ui.panel("settings").get_by_role("listitem").filter(has_text=url)
        press(row.get_by_role("button", name=re.compile("^Remove")))
        press(ui.dialog.get_by_role("button", name="Remove", exact=True), "RemoveForge")
        expect(row).to_be_hidden()
        assert named() == set(urls[index + 1 :])


@pytest.mark.slow
@pytest.mark.timeout(600)
@both_slips
def test_each_step_from_a_push_to_the_merge_is_taken_once(forge, open_workspace, tmp_path, late):
    world, stack = forge
    repository = world.create_repository({"truss.toml": SETTINGS})
    chat = WorktreeChat.start(stack, repository.clone_to(tmp_path.resolve() / "shop"), GOOD_WORK)
    commit = chat.check().verification.commit
    ui = open_workspace(stack)
    screen, press = Screen(ui, chat), partial(Presser(ui).press, late=late)

    def pick(title, *expected):
        screen.header.get_by_role("button", name="Actions").click()
        press(ui.page.get_by_role("menuitem", name=title), *expected)

    def submit(action, *expected):
        press(ui.dialog.get_by_role("button", name=action, exact=True), *expected)
        expect(ui.dialog).to_be_hidden()

    pick("Push the branch…")
    submit("Push", "PushWork")
    assert repository.tip(chat.rests(pb.WORK_STATE_READY).branch) == commit
    pick("Look for its pull request", "RefreshPull")
    press(screen.button("Open a pull request…"))
    ui.dialog.get_by_label("A draft").check()
    submit("Push and open a draft", "PushWork")
    press(screen.button("Mark it ready for review"), "PushWork")
    chat.until(lambda work: not work.pull.draft and work.state == pb.WORK_STATE_READY, "it to leave its draft")
    pick("Edit the pull request…")
    ui.dialog.get_by_label("Title").fill("Reworded")
    submit("Push and update", "PushWork")
    chat.until(lambda work: work.pull.title == "Reworded", "its new title")

    checks = screen.view("Checks")
    press(checks.get_by_role("button", name="Read #1 again"), "RefreshPull")
    for choice, tries in (("On", 2), ("Off", 0)):
        press(checks.get_by_role("button", name="Keep it green…"))
        ui.dialog.get_by_role("radio", name=choice, exact=True).check()
        submit("Save", "SetKeepGreen")
        assert chat.work.keep_green.tries == tries

    repository.report_job(commit, "lint", "failed", description="Two errors")
    press(screen.button("Have the agent fix the job"), "SendWorkBack")
    chat.until(lambda work: not work.agent_busy, "its agent to answer")
    repository.report_job(commit, "types", "failed", description=doing("echo fixed > fix.txt"))
    job = screen.log.get_by_role("region", name="types failed on #1")
    press(job.get_by_role("button", name="Send to the agent"), "SendWorkBack")
    press(screen.button("Commit and check"), "CheckWork")
    press(screen.button("Push the fix"), "PushWork")
    commit = chat.until(lambda work: work.pull.head_commit != commit, "the fix").pull.head_commit
    assert len(screen.prompts()) == 3

    repository.review(1, lines=[("work.txt", 1, "Why good?"), ("fix.txt", 1, "Why fixed?")])
    thread = screen.view("Changes").get_by_role("article").filter(has_text="Why fixed?")
    press(thread.get_by_role("button", name="Reply"))
    thread.get_by_role("textbox").fill("It was broken.")
    press(thread.get_by_role("button", name="Post the reply"), "ReplyToThread")
    assert sum("It was broken." in text for _, text in repository.remarks(1)) == 1
    press(thread.get_by_role("button", name="Resolve", exact=True), "ResolveThread")
    resolved = {each.text: each.thread.resolved for each in stack.api.ListComments(worktree_id=chat.id).comments}
    assert resolved == {"Why good?": False, "Why fixed?": True}
    press(screen.button("Resolve"), "ResolveThread")

    repository.report_job(commit, "lint", "running")
    press(screen.button("Merge when green…"))
    submit("Merge when green", "MergeWork")
    press(screen.button("Call off the merge"), "StopWork")
    for name in ("lint", "types"):
        repository.report_job(commit, name, "passed")
    press(screen.button("Merge…"))
    submit("Merge", "MergeWork")
    chat.until(lambda work: work.state == pb.WORK_STATE_MERGED, "the merge")
    assert [(pull.state, pull.head_commit) for pull in repository.pulls()] == [("merged", commit)]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_nothing_happens_twice_in_the_review_of_a_pull_request(forge, open_workspace, tmp_path):
    world, stack = forge
    shipped = Shipped(stack, world, tmp_path.resolve() / "shop")
    shipped.repository.review(shipped.number, "request_changes", "Nearly.", lines=[("work.txt", 1, "Why good?")])
    shipped.report("lint", "failed", description="Two errors")
    presser = Presser(open_workspace(stack))
    # Its menu can drop it. The entries for a pull request are pressed above.
    presser.press_all("review", "Actions", task=shipped.id)
    assert set(presser.changed) >= {"RefreshPull", "SetKeepGreen", "ResolveThread", "SendWorkBack"}
