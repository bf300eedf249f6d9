"""The sandbox on screen: its level, what an agent asks for, and a host that cannot enforce it."""

import contextlib
import http.server
import threading
import uuid

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.hand import Hand
from tests.browser.test_new_chat import new_chat_in, row_of
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, SETTINGS, Card, doing, new_project
from tests.support.checkout import Checkout
from tests.support.origin import Origin
from tests.support.stack import Stack
from tests.support.tool_user import HARNESS, ToolUser
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import sandbox_pb2 as pb
from truss_api.v1.token_pb2 import ROLE_VIEWER

slow = pytest.mark.slow
SCROLLS_SIDEWAYS = "box => box.scrollWidth > box.clientWidth"


class _Proxy(http.server.BaseHTTPRequestHandler):
    """Answers for every host itself."""

    def do_GET(self):
        self.send_response(204)
        self.end_headers()


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("sandbox").resolve(), strict=True)
    stack.link("curl")
    with contextlib.closing(stack), http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        fake_agent.install(stack.start().api, HTTP_PROXY=f"127.0.0.1:{proxy.server_port}")
        ToolUser.install(stack.api)
        yield stack
        proxy.shutdown()


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / f"shop-{uuid.uuid4().hex[:4]}")


@pytest.fixture
def outside(shared_stack):
    return Checkout(shared_stack.user_home / f"data-{uuid.uuid4().hex[:4]}")


class Chat(ChatPage):
    def __init__(self, ui, session_id):
        super().__init__(ui, session_id)
        self.api = ui.stack.api
        self.pill = self.panel.locator(".sandbox-pill")

    def begin(self, *steps):
        return self.api.SendPrompt(session_id=self.id, text=doing(*steps)).turn

    def can_write(self, folder):
        name = uuid.uuid4().hex
        self.api.wait_turn(self.begin(f"touch {folder / name} || true"))
        return (folder / name).exists()


def set_level(ui, name, action="Change the level"):
    ui.dialog.get_by_role("radio", name=name).check()
    ui.button(action).click()
    expect(ui.button(action)).to_be_hidden()


def rows(ui, name):
    return ui.dialog.get_by_role("list", name=name).get_by_role("listitem")


def fetch(host):
    return f"curl -s -o /dev/null -w '%{{http_code}} ' http://{host}/ >> statuses.local"


def tool(name, **arguments):
    return {"tool": {"name": name, "arguments": {"reason": "The <b>build</b> needs it.", **arguments}}}


def test_a_held_connection_is_allowed_or_denied_and_the_pill_lists_and_revokes(ui, project):
    chat = Chat.on_fake_agent(ui, project.root, sandbox=pb.SANDBOX_LEVEL_NETWORK)
    expect(chat.pill).to_have_text("Sandboxed: network")
    turn = chat.begin(fetch("packages.test"), fetch("tracker.test"))
    expect(chat.card).to_contain_text("The sandbox holds the connectionReach packages.test:80")
    expect(chat.card.get_by_role("button")).to_have_text(["Allow", f"Always in {project.path.name}", "Deny"])
    expect(row_of(ui, chat.id)).to_contain_text("Asks to reach a host")
    ui.check_accessibility()
    again = Hand(ui.page).press(chat.button(f"Always in {project.path.name}"))
    expect(chat.card).to_contain_text("tracker.test:80")
    again()
    chat.button("Deny").click()
    chat.api.wait_turn(turn)
    assert (project / "statuses.local").read_text() == "204 403 "
    expect(chat.row("Reach tracker.test:80")).to_contain_text("Denied by")

    chat.pill.click()
    expect(rows(ui, "Hosts that it tried")).to_have_text(["packages.test:80Reached", "tracker.test:80DeniedAllow"])
    ui.button("Allow").dblclick()
    listed = [f"Reach packages.test:80Always in {project.path.name}Revoke", "Reach tracker.test:80For this chatRevoke"]
    expect(rows(ui, "Openings")).to_have_text(listed)
    ui.check_accessibility()
    rows(ui, "Openings").first.get_by_role("button").dblclick()
    expect(rows(ui, "Openings")).to_have_text(listed[1:])
    ui.page.keyboard.press("Escape")
    turn = chat.begin(fetch("tracker.test"), fetch("packages.test"))
    expect(chat.card).to_contain_text("packages.test:80")
    chat.field.press("Control+Enter")
    chat.api.wait_turn(turn)
    assert (project / "statuses.local").read_text() == "204 403 204 204 "


@slow
def test_the_level_changes_on_every_device_and_off_stands_out(ui, project, outside, open_workspace):
    work = WorktreeChat.start(ui.stack, project)
    chat, phone = Chat(ui, work.chat_id), Chat(open_workspace(ui.stack, phone=True), work.chat_id)
    expect(phone.pill).to_have_text("Sandboxed")
    assert not chat.can_write(outside)
    turn = chat.begin("touch begun.local", {"wait_for": "go.local"})
    wait_for((work.worktree / "begun.local").exists, "the turn to begin")
    for each in (chat, phone):
        each.pill.click()
    phone.ui.dialog.get_by_role("radio", name="Off").check()
    set_level(ui, "Off", "Turn the sandbox off")
    expect(phone.ui.button("Turn the sandbox off")).to_be_hidden()
    expect(phone.ui.dialog).to_contain_text("Until its agent is started again, that runs at the level “Files”.")
    expect(chat.pill).to_have_text("Sandboxed")
    phone.ui.check_accessibility()
    (work.worktree / "go.local").touch()
    chat.api.wait_turn(turn)
    assert chat.can_write(outside)
    expect(phone.pill).to_have_text("No sandbox")

    set_level(phone.ui, "Files and network")
    expect(ui.dialog.get_by_role("radio", name="Files and network")).to_be_checked()
    phone.page.keyboard.press("Escape")
    assert not chat.can_write(outside)
    expect(phone.pill).to_have_text("Sandboxed: network")
    assert not phone.panel.locator(".screen-head").evaluate(SCROLLS_SIDEWAYS)
    phone.ui.check_accessibility()

    timeline = ui.open("timeline", chat=chat.id)
    expect(timeline.locator(".timeline-summary.red")).to_contain_text("Started with the sandbox off")
    ui.check_accessibility()


@slow
def test_a_viewer_sees_the_level_and_the_openings_and_changes_nothing(shared_stack, project, open_workspace):
    viewer = open_workspace(shared_stack, role=ROLE_VIEWER, phone=True, color_scheme="light")
    chat = Chat.on_fake_agent(viewer, project.root)
    chat.api.CreateGrant(grant={"session_id": chat.id, "opening": {"kind": pb.OPENING_KIND_READ, "target": "~/<b>"}})
    chat.pill.click()
    expect(rows(viewer, "Openings")).to_have_text(["Read ~/<b>For this chat"])
    expect(viewer.dialog.get_by_role("radio", name="Off")).to_be_disabled()
    expect(viewer.dialog.get_by_role("button")).to_have_accessible_name("Close")
    viewer.check_accessibility()


@slow
def test_a_path_is_allowed_in_the_inbox_and_revoked_in_the_settings(ui, project, outside, open_workspace):
    chat = Chat(ui, ui.stack.api.CreateSession(harness=HARNESS, folder=project.root).session.id)
    then = {"when_told_to_go_on": [{"run": f"touch {outside / 'made'}"}]}
    turn = chat.begin(then, tool("request_access", path=outside.root, access="write"))
    expect(chat.card).to_contain_text(f"Read and write ~/{outside.path.name}")
    expect(chat.card).to_contain_text("The <b>build</b> needs it.")
    expect(row_of(ui, chat.id)).to_contain_text("Asks to write to a path")
    chat.field.press("Control+Enter")
    ui.check_accessibility()

    phone = open_workspace(ui.stack, phone=True)
    inbox = phone.open("inbox")
    inbox.locator(".inbox-row", has_text=outside.path.name).click()
    expect(phone.button("Allow")).to_be_visible()
    phone.check_accessibility()
    phone.button("Allow").dblclick()
    expect(chat.card).to_be_hidden()
    chat.api.wait_turn(turn)
    assert (outside / "made").exists()

    grant = ui.open("settings", section="grants").get_by_role("listitem").filter(has_text=outside.path.name)
    expect(grant).to_contain_text("widens the sandbox")
    ui.check_accessibility()
    grant.get_by_role("button", name="Revoke").click()
    expect(grant).to_be_hidden()
    assert not chat.can_write(outside)


@slow
def test_a_push_is_shown_with_its_commits_and_a_forced_one_cannot_be_allowed_always(ui, project, tmp_path):
    origin = Origin(project, tmp_path)
    work = WorktreeChat.start(ui.stack, project, session={"harness": HARNESS}, branch="topic")
    chat = Chat(ui, work.chat_id)
    steps = ("git commit --allow-empty -m Rounding", tool("push_branch"))
    turn = chat.begin(*steps, "git commit --allow-empty --amend -m Redone", tool("push_branch", force=True))
    for words in ("Push to origin/topic", "Rounding", "Allow is for this push alone.", "Always in"):
        expect(chat.card).to_contain_text(words)
    ui.check_accessibility()
    chat.button("Allow").click()
    expect(chat.card).to_contain_text("origin/topic (forced)")
    expect(chat.card.get_by_role("button", name="Always")).to_have_count(0)
    ui.check_accessibility()
    chat.button("Deny with a note").click()
    chat.card.get_by_label("Note for the agent").fill("Add a commit instead.")
    chat.button("Deny and send the note").click()
    chat.api.wait_turn(turn)
    expect(chat.replies.last).to_contain_text("Add a commit instead.")
    assert origin.bare.git("log", "-1", "--format=%s", "topic") == "Rounding"


@slow
def test_what_truss_toml_widens_is_accepted_in_the_inbox_and_the_project_keeps_it(ui, project, outside):
    project.commit({"truss.toml": f'{SETTINGS}[sandbox]\nlevel = "off"\nwrite = ["~/{outside.path.name}"]\n'})
    chat = Chat.on_fake_agent(ui, project.root)
    assert not chat.can_write(outside)
    inbox = ui.open("inbox")
    inbox.locator(".inbox-row", has_text=f"truss.toml of {project.path.name}").click()
    card = inbox.locator(".approval")
    expect(card).to_contain_text(f"with your keys and logins.Read and write ~/{outside.path.name}")
    expect(card.get_by_role("button")).to_have_text(["Allow", "Deny"])
    ui.check_accessibility()
    ui.button("Allow").click()
    expect(card).to_be_hidden()

    chat = Chat(ui, chat.id)
    expect(row_of(ui, chat.id)).to_be_visible()
    ui.command("The project's sandbox…")
    expect(ui.dialog.get_by_role("radio", name="Off")).to_be_checked()
    set_level(ui, "Files It")
    expect(rows(ui, "Openings")).to_contain_text(["while its truss.toml asks"])
    ui.button("Add an opening").click()
    ui.dialog.get_by_label("Agents may").select_option(label="Reach")
    ui.dialog.get_by_label("Host", exact=True).fill("https://pypi.test/simple")
    ui.button("Allow").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("is not a host")
    ui.check_accessibility()
    ui.dialog.get_by_label("Host", exact=True).fill(" PyPI.test ")
    ui.button("Allow").click()
    expect(rows(ui, "Openings").last).to_contain_text("Reach pypi.testAlways in")
    assert chat.can_write(outside)
    expect(chat.pill).to_have_text("Sandboxed")


@slow
def test_a_new_chat_a_run_and_a_schedule_take_a_level(ui, project):
    api, level = ui.stack.api, ui.dialog.get_by_label("Sandbox", exact=True)
    project.commit({"truss.toml": f'{SETTINGS}[sandbox]\nlevel = "network"\n'})
    new_chat_in(ui, project.root)
    expect(level.locator(":checked")).to_have_text("The project's (Files and network)")
    level.select_option(label="Off")
    level.scroll_into_view_if_needed()
    ui.check_accessibility()
    ui.submit("Start chat")
    expect(ui.panel("chat").locator(".sandbox-pill")).to_have_text("No sandbox")
    ui.check_accessibility()

    card = Card.add(ui.stack, project, GOOD_WORK)
    page = ui.open("card", task=card.id)
    ui.button("Run…").click()
    ui.dialog.get_by_role("radio", name="fake", exact=True).check()
    level.select_option(label="Files")
    ui.check_accessibility()
    ui.submit("Run")
    expect(page.locator(".card-terms")).to_contain_text("SandboxFiles")
    (session,) = wait_for(lambda: api.ListSessions(task_id=card.id).sessions, "its chat")
    assert session.sandbox == pb.SANDBOX_LEVEL_FILES

    draft, dispatch = {"folder": project.root, "title": "Nightly"}, {"harness": "fake", "sandbox": pb.SANDBOX_LEVEL_OFF}
    api.CreateSchedule(cron={"expression": "@yearly"}, draft=draft, dispatch=dispatch)
    ui.open("unattended")
    ui.button("Actions: Nightly").click()
    ui.page.get_by_role("menuitem", name="Edit…").click()
    expect(level.locator(":checked")).to_have_text("Off")
    level.select_option(index=0)
    ui.submit("Save")
    assert api.ListSchedules().schedules[0].dispatch.sandbox == pb.SANDBOX_LEVEL_UNSPECIFIED


@slow
def test_a_host_that_can_enforce_nothing_says_why_and_offers_to_go_without(node, open_workspace):
    ui, older = open_workspace(node.stack, viewport={"width": 1280, "height": 720}), node.new_session()
    node.leave()
    node.link(sandbox={"problem": "Install the package bubblewrap."})
    chat = Chat(ui, older)
    expect(chat.pill).to_have_text("Sandbox unavailable")
    expect(chat.panel.locator(".chat-banner")).to_contain_text("Install the package bubblewrap.")
    ui.check_accessibility()

    ui.button("New chat").first.click()
    ui.button("Start chat").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("cannot enforce the sandbox level files")
    expect(ui.dialog.get_by_role("alert")).to_be_in_viewport(ratio=1)
    ui.check_accessibility()
    ui.dialog.get_by_role("button", name="Run with no sandbox…").click()
    ui.button("Run with no sandbox").click()
    expect(ui.dialog).to_contain_text("Agents run unconfined there")
    ui.submit("Start chat")
    expect(chat.pill).to_have_text("No sandbox")
    assert [each.sandbox for each in node.api.ListSessions().sessions] == [pb.SANDBOX_LEVEL_OFF] * 2

    hosts = ui.open("settings", section="hosts").get_by_role("list", name="Hosts")
    ui.button("Require a sandbox").dblclick()
    expect(hosts).to_contain_text("It starts no agent that should have one.")
    ui.check_accessibility()
    node.leave()
    node.link(sandbox={"levels": [pb.SANDBOX_LEVEL_FILES], "mechanism": "Landlock", "gaps": ["Names are seen."]})
    expect(hosts).to_contain_text("can confine files, with Landlock.Names are seen.")
    expect(hosts).to_contain_text("cannot limit the network.")
    ui.check_accessibility()
