"""Every button of the main screens, and of the menus and dialogs that they open, pressed twice in a seeded order."""

import itertools
import os
import random
import re

import pytest
from google.protobuf import descriptor_pool, message_factory
from playwright.sync_api import expect

from tests.browser.hand import Hand
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.fake_agent import script
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import feed_pb2

SEED = int(os.environ.get("TRUSS_TEST_SEED", "16"))
PRESSABLE = "button:enabled:visible, [role=menuitem], [role=option]:visible, [type=checkbox]:enabled:visible"
NAMES = "all => all.map(one => (one.ariaLabel ?? one.textContent).replace(/\\d+/g, ''))"
# Resolves once nothing has been drawn for some frames, or after many if something never rests.
DRAWN = """() => new Promise(done => {
    let still = 0, frames = 0;
    const observer = new MutationObserver(() => { still = 0; });
    observer.observe(document.body, {subtree: true, childList: true});
    const frame = () => ++still > 6 || ++frames > 60 ? done(observer.disconnect()) : requestAnimationFrame(frame);
    frame();
})"""
REACHABLE = """one => {
    one.scrollIntoView({block: "nearest"});
    const {x, y, width, height} = one.getBoundingClientRect();
    return one.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""


def marks_a_chat_read(method, request):
    """The page does that by itself, whenever a chat in view has news."""
    if method == "UpdateSession":
        return request.HasField("unread") and not request.unread
    return method == "UpdateFeed" and bool(request.filter.session_id)


class Changes:
    """The page's requests that change something."""

    def __init__(self, page):
        self.methods = []
        self._page = page
        self._open = set()
        page.on("request", self._begun)
        page.on("response", lambda response: self._open.discard(response.request))
        page.on("requestfailed", lambda request: self._open.discard(request))

    def _begun(self, request):
        service, method = request.url.split("/")[-2:]
        if service.startswith("truss_api."):
            described = descriptor_pool.Default().FindServiceByName(service).methods_by_name[method]
            if "request_id" not in described.input_type.fields_by_name:
                if method in ("GetGitStatus", "ReadGitDiff"):  # a change shows only once these are read again
                    self._open.add(request)
                return
            message = message_factory.GetMessageClass(described.input_type).FromString(request.post_data_buffer[5:])
            if not marks_a_chat_read(method, message):
                self.methods.append(method)
                self._open.add(request)

    def take(self):
        """Those since the last time, once they are answered and the page shows it."""
        self._page.evaluate(DRAWN)
        while self._open:
            self._page.evaluate(DRAWN)
        taken, self.methods = self.methods, []
        return taken


class Presser:
    def __init__(self, ui, seed):
        self.changed = []
        self._ui, self._chance = ui, random.Random(seed)
        self._hand, self._changes = Hand(ui.page), Changes(ui.page)

    def press_all(self, screen, spared="(?!)", renew=None, **params):
        """But for the controls whose names start as the pattern `spared` says.

        Where a change uses the screen's subject up, `renew` makes another and gives its params.
        """
        pressed, changes_before = set(), None
        while True:
            used_up = renew and changes_before != len(self.changed)
            if used_up:
                params, changes_before = renew(), len(self.changed)
            if used_up or not pressed or not self._ui.panel(screen).count():
                self._ui.open(screen, **params).locator(PRESSABLE).first.wait_for()
                expect(self._ui.panel(screen).get_by_text(re.compile("^Loading"))).to_have_count(0)
            self._changes.take()
            controls = self._ui.panel(screen).locator(PRESSABLE)
            names = enumerate(controls.evaluate_all(NAMES))
            left = [(index, name) for index, name in names if name not in pressed and not re.match(spared, name)]
            if not left:
                return
            index, name = self._chance.choice(left)
            pressed.add(name)
            self._press_twice(controls.nth(index), f"{screen}: {name}")
            self._go_through_what_opened(f"{screen}: {name}")

    def _go_through_what_opened(self, name):
        page = self._ui.page
        if count := (items := page.locator("[role=menu] [role^=menuitem]")).count():
            self._press_twice(items.nth(self._chance.randrange(count)), f"{name}, in its menu")
        if (action := page.locator("[role=dialog] [type=submit]:enabled")).count():
            for field in page.locator("[role=dialog] :is(input, textarea):invalid").element_handles():
                field.fill("words")
            self._press_twice(action.last, f"{name}, in its dialog")
        while page.locator("[role=dialog], [role=menu]").count():
            page.keyboard.press("Escape")
            self._changes.take()

    def _press_twice(self, control, name):
        """The second press comes before the page has answered the first, or after."""
        if not control.evaluate(REACHABLE):
            return
        again = self._hand.press(control)
        first = self._changes.take() if self._chance.random() < 0.6 else None
        again()
        later = self._changes.take()
        if first is None:
            assert len(later) == len(set(later)), f"{name} did {later} (seed {SEED})"
        else:
            assert not later, f"{name} did {first}, and then {later} (seed {SEED})"
        self.changed += first or later


@pytest.fixture
def busy_chat(shared_stack, project):
    """Has asked for the first of several commands, with prompts queued. There are rows on every other screen too."""
    api = shared_stack.api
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
    presser = Presser(ui, SEED)
    presser.press_all(screen, **({"session": busy_chat.id} if screen in ("chat", "git", "files") else {}))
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
    presser = Presser(open_workspace(stack), SEED)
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

    presser = Presser(open_workspace(stack), SEED)
    presser.press_all("review", renew=ready_work)
    assert set(presser.changed) >= {"CheckWork", "MergeWork"}
