"""The inbox, the todos, the practices, a manager and notifications."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.support.fake_agent import script
from tests.support.tool_user import HARNESS, ToolUser
from tests.support.waiting import wait_for
from truss_api.v1 import todo_pb2

SHOWN = "navigator.serviceWorker.ready.then(w => w.getNotifications()).then(all => all.map(n => [n.body, n.data]))"
# Chromium can drop a notification that is listed while it is being shown, so this also tells when one is up.
HIDE = """() => {
    const {showNotification} = ServiceWorkerRegistration.prototype;
    ServiceWorkerRegistration.prototype.showNotification = function (...what) {
        return showNotification.apply(this, what).then(() => { window.notified = true; });
    };
    Object.defineProperty(document, 'hidden', {value: true});
    document.dispatchEvent(new Event('visibilitychange'));
}"""


@pytest.fixture
def agent(shared_stack, project):
    api = shared_stack.api
    ToolUser.install(api)
    agent = ToolUser(shared_stack, project.root, title="Refunds")
    api.UpdateSession(session_id=agent.id, unread=False)
    yield agent
    for session in api.ListSessions().sessions:
        api.DeleteSession(session_id=session.id)
    for todo in api.ListTodos(include_closed=True).todos:
        api.DeleteTodo(todo_id=todo.id)


@pytest.mark.slow
def test_triage_by_keys_answers_in_place_and_keeps_every_device_in_step(agent, ui, open_workspace):
    other = open_workspace(ui.stack)
    expect(other.page.get_by_role("link", name="Inbox")).to_have_text("Inbox")
    agent("post_report", title="<b>Slow</b> query", text="It takes **9 s**. <img src=x>")
    agent("post_report", title="Old news")
    turn = agent.send({"shell": "echo hi"}, {"wait_for": "never"})
    inbox = ui.open("inbox")
    rows, detail = inbox.locator(".inbox-row"), inbox.get_by_role("region", name="Entry")
    expect(rows).to_contain_text(["echo hi", "Old news", "<b>Slow</b> query"])
    expect(other.page.get_by_role("link", name="Inbox")).to_have_text("Inbox3")

    inbox.get_by_role("listbox").press("j")
    detail.get_by_role("button", name="Allow", exact=True).click()
    expect(detail).to_contain_text("Allowed by")
    for key in "jes":
        inbox.get_by_role("listbox").press(key)
    expect(rows).to_have_text(["<b>Slow</b> querynowRefunds"])
    expect(detail.locator("strong")).to_have_text("9 s")
    expect(other.page.get_by_role("link", name="Inbox")).to_have_text("Inbox")
    ui.check_accessibility()

    ui.button("Saved").click()
    rows.click()
    inbox.get_by_role("listbox").press("a")
    ui.submit("Share", What_it_is_to_do="Mend it.")
    assert agent.prompts[-1].startswith("Mend it.")
    agent.api.CancelTurn(session_id=turn.session_id)


@pytest.mark.slow
def test_todos_in_four_views_and_an_agents_change_waits_in_the_inbox(agent, ui):
    agent("file_todo", title="Add a key", priority="high", deadline="2031-01-05", fields={"env": "prod"})
    todos = ui.open("todos", month="2031-01")
    ui.button("New todo").click()
    ui.dialog.get_by_label("Title").fill("Pay <i>rent</i>")
    ui.dialog.get_by_label("Deadline").fill("03/04")
    ui.dialog.get_by_label("Project").select_option(agent.session.project_id)
    ui.button("Save").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("ambiguous")
    ui.submit("Save", Deadline="2020-01-01", Add_subtasks="Find it\nSend it")
    expect(todos.get_by_role("list", name="Overdue")).to_contain_text("Pay <i>rent</i>0 of 2")
    ui.check_accessibility()

    ui.button("Board").click()
    todos.get_by_role("listitem").filter(has_text="Add a key").drag_to(todos.get_by_role("region", name="Urgent"))
    expect(todos.get_by_role("region", name="Urgent")).to_contain_text("Add a key")
    ui.button("Table").click()
    ui.button("Deadline").click()
    expect(todos.get_by_role("row")).to_contain_text(["env", "rent", "prod"])
    ui.button("Calendar").click()
    todos.locator(".todo-chip").drag_to(todos.get_by_role("region", name="2031-01-09"))
    expect(todos.get_by_role("region", name="2031-01-09")).to_contain_text("Add a key")
    ui.check_accessibility()

    mine = agent.api.ListTodos().todos[1]
    agent("update_todo", id=mine.id, status="done")
    ui.open("inbox").locator(".inbox-row").first.click()
    expect(ui.panel("inbox")).to_contain_text("+ - Status: done")
    ui.button("Allow").click()
    wait_for(lambda: agent.api.GetTodo(todo_id=mine.id).todo.status == todo_pb2.TODO_STATUS_DONE, "the change")


@pytest.mark.slow
def test_practices_are_edited_and_a_manager_is_told_them_and_shows_its_children(agent, ui):
    ui.open("board", project=agent.session.project_id)
    ui.button("Manager").click()
    ui.dialog.locator(".radio-card", has_text=HARNESS).click()
    ui.submit("Start chat")
    session = agent.api.ListSessions().sessions[0]
    ui.command("Practices")
    ui.button("Edit: Everywhere").click()
    ui.submit("Save", Practices="Be <b>brief</b>.")
    expect(ui.panel("practices")).to_contain_text("with its next prompt")

    agent.api.SendPrompt(session_id=session.id, text=script({"say_servers": True}))
    ToolUser(ui.stack, session_id=session.id)("start_child", harness="fake", prompt="Look around")
    expect(ui.panel("practices").locator(".output")).to_contain_text("Be <b>brief</b>.")
    ui.command("Subagents")
    expect(ui.panel("subagents").get_by_role("link")).to_contain_text("Look around")
    (ui.stack.home.root / "TRUSS.md").unlink()


@pytest.mark.slow
def test_notifications_are_off_until_chosen_quiet_for_the_chat_in_view_and_reach_a_hidden_tab(agent, ui, project):
    ui.context.grant_permissions(["notifications"])
    ui.open("settings", section="notifications")
    expect(ui.panel("settings").get_by_role("checkbox", checked=True)).to_have_count(0)
    for choice in ("Show the unread count", "Notify me of approvals"):
        ui.page.get_by_label(choice).click()
        expect(ui.page.get_by_label(choice)).to_be_checked()
    in_view = ChatPage.on_fake_agent(ui, project.root)
    agent.api.SendPrompt(session_id=in_view.id, text=script({"shell": "echo seen"}))
    expect(in_view.card).to_be_visible()
    wait_for(lambda: agent.api.GetFeedCounts().unread == 0, "its entry to be read")

    ui.page.evaluate(HIDE)
    agent("post_report", title="Not an occasion")
    agent.send({"shell": "echo unseen"})
    wait_for(lambda: ui.page.evaluate("window.notified"), "a notification")
    ((body, link),) = ui.page.evaluate(SHOWN)
    assert (body.endswith("echo unseen"), link) == (True, f"/chat?session={agent.id}")
    assert ui.page.title().startswith("(2)")

    # What a push service would hand to the service worker.
    devtools, registrations = ui.context.new_cdp_session(ui.page), []
    devtools.on("ServiceWorker.workerRegistrationUpdated", lambda event: registrations.extend(event["registrations"]))
    devtools.send("ServiceWorker.enable")
    wait_for(lambda: ui.page.evaluate("1") and registrations, "the service worker")
    data = json.dumps({"title": "Truss", "body": "Pushed", "tag": "t", "link": "/inbox"})
    pushed = {"origin": ui.url, "registrationId": registrations[0]["registrationId"], "data": data}

    def arrived():
        if ["Pushed", "/inbox"] in ui.page.evaluate(SHOWN):
            return True
        devtools.send("ServiceWorker.deliverPushMessage", pushed)
        return False

    wait_for(arrived, "the pushed notification")


@pytest.mark.slow
def test_saving_a_todo_keeps_what_another_device_changed_meanwhile(ui):
    api = ui.stack.api
    first = {"title": "Move house", "subtasks": {"values": [{"text": "Pack"}]}, "fields": {"van": "small", "day": "1"}}
    todo_id = api.CreateTodo(change=first).todo.id
    ui.open("todos").get_by_text("Move house").click()
    ui.dialog.get_by_label("Done: Pack").check()
    lists = {"subtasks": {"values": [{"text": "Pack"}, {"text": "Clean"}]}, "labels": {"values": ["home"]}}
    api.UpdateTodo(todo_id=todo_id, change={**lists, "fields": {"van": "large"}, "notes": "Theirs"})

    ui.dialog.get_by_label("Notes").fill("Mine")
    ui.button("Save").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("notes were changed meanwhile")
    ui.submit("Save", Notes="", Labels="urgent", Add_subtasks="Drive", Fields="van: small\nday: 2")

    todo = api.GetTodo(todo_id=todo_id).todo
    assert [(each.text, each.done) for each in todo.subtasks] == [("Pack", True), ("Drive", False), ("Clean", False)]
    assert (todo.labels, dict(todo.fields), todo.notes) == (["home", "urgent"], {"van": "large", "day": "2"}, "Theirs")
    api.DeleteTodo(todo_id=todo_id)
