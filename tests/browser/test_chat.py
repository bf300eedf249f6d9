"""Reading a transcript, and answering in it."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import GAP_BELOW, ChatPage
from tests.browser.played_chat import item, long_chat, ran, read, said
from tests.support.waiting import wait_for

HOSTILE = """<script>window.ran = 1</script> <img src=x onerror="window.ran = 1">

<svg onload="window.ran = 1"><image href="http://127.0.0.1:{port}/svg"/></svg>

<iframe src="http://127.0.0.1:{port}/frame"></iframe> <style>@import "http://127.0.0.1:{port}/style"</style>

[script](javascript:window.ran=1) [coded](&#106;avascript:window.ran=1) [data](data:text/html,x)
![remote](http://127.0.0.1:{port}/image.png) [fine](https://example.invalid/page)
"""


@pytest.fixture
def played(node, bare_stack, open_workspace):
    return ChatPage(open_workspace(bare_stack), node.new_session())


def test_code_is_highlighted_and_copied_and_thoughts_are_folded(chat):
    chat.ui.context.grant_permissions(["clipboard-read", "clipboard-write"])
    chat.play({"think": "First line.\n\nA private second line."}, {"say": "```python\ndef f():\n    return 1\n```"})
    expect(chat.log.locator(".hljs-keyword").first).to_have_text("def")
    chat.expect_idle()
    chat.log.locator(".code-block").get_by_role("button").click()
    assert chat.page.evaluate("navigator.clipboard.readText()") == "def f():\n    return 1"
    expect(chat.row("A private second line.")).to_have_count(0)
    chat.button("Thought", exact=False).click()
    expect(chat.row("A private second line.")).to_be_visible()
    chat.ui.check_accessibility()


@pytest.mark.slow
def test_a_run_of_tool_calls_is_one_line_until_it_is_opened(node, played):
    red = "\x1b[31mFAILED\x1b[0m test_a"
    node.emit(played.id, *read("a", "a.py"), *read("b", "b.py"), *ran("c", "pytest", red, 1), *said("d", "Found it."))
    expect(played.replies).to_have_text("Found it.")
    expect(played.log).not_to_contain_text("a.py")
    played.button("2 files", exact=False).click()
    expect(played.log).to_contain_text("a.py")
    played.button("pytest", exact=False).click()
    failed = played.log.get_by_text("FAILED", exact=True)
    assert failed.evaluate("word => getComputedStyle(word).color != getComputedStyle(word.parentElement).color")
    played.ui.check_accessibility()


@pytest.mark.slow
def test_a_plan_shows_its_progress(chat):
    entries = [
        {"content": text, "status": status, "priority": "medium"}
        for text, status in (("Read", "completed"), ("Mend the sum", "in_progress"), ("Test", "pending"))
    ]
    chat.play({"update": {"sessionUpdate": "plan", "entries": entries}})
    expect(chat.panel.locator(".composer")).to_contain_text("2 of 3")
    expect(chat.panel.locator(".composer")).to_contain_text("Mend the sum")


def test_a_denied_command_never_looks_like_one_that_ran(chat, project):
    chat.play({"shell": "touch made"})
    chat.button("Deny with a note").click()
    chat.page.keyboard.type("Not that.\n")
    expect(chat.log.locator("[data-refused=true]")).to_contain_text("Not that.")
    expect(chat.log.locator("[data-refused=true]")).to_contain_text("denied", ignore_case=True)
    chat.expect_idle()
    assert not (project / "made").exists()


@pytest.mark.slow
def test_always_allow_answers_the_next_time_and_is_named(chat):
    chat.play({"shell": "git status"}, {"say": "Between."}, {"shell": "git status"}, {"shell": "git status; touch x"})
    chat.ui.check_accessibility()
    chat.button("Always allow").click()
    chat.page.get_by_role("menuitem", name="In this chat").click()
    expect(chat.card).to_contain_text("git status; touch x")
    expect(chat.log.locator(".chat-verdict").last).to_contain_text("grant")


@pytest.mark.slow
def test_a_question_card_gives_the_agent_its_answer(chat):
    schema = {"type": "object", "properties": {"db": {"type": "string", "title": "Which?", "enum": ["pg", "sqlite"]}}}
    (session,) = [one for one in chat.ui.stack.api.ListSessions().sessions if one.id == chat.id]
    params = {"mode": "form", "message": "Pick a database", "requestedSchema": schema, "sessionId": session.native_id}
    chat.play({"request": {"method": "elicitation/create", "params": params}})
    chat.card.get_by_role("radio", name="sqlite").check()
    chat.ui.check_accessibility()
    chat.button("Answer").click()
    expect(chat.replies).to_contain_text('"db": "sqlite"')


@pytest.mark.slow
def test_a_dead_harness_is_explained_and_stop_ends_a_turn(chat, project):
    chat.play({"exit": {"status": 7, "stderr": "out of cheese"}})
    expect(chat.row("out of cheese")).to_contain_text("7")
    chat.play({"wait_for": str(project / "never")})
    chat.button("Stop").click()
    chat.expect_idle()


@pytest.mark.slow
def test_time_since_the_last_activity_shows_once_it_is_quiet(chat, project):
    chat.page.clock.install()
    chat.page.reload()
    chat.play({"say": "Thinking."}, {"wait_for": str(project / "never")})
    expect(chat.replies).to_have_text("Thinking.")
    chat.page.clock.run_for(14_000)
    expect(chat.log).to_contain_text("Last activity")


def test_hostile_markdown_runs_and_loads_nothing(chat, model):
    requests = []
    chat.ui.context.on("request", lambda request: requests.append(request.url))
    chat.play({"say": HOSTILE.format(port=model.url.rsplit(":", 1)[1])})
    expect(chat.replies).to_contain_text("<script>window.ran = 1</script>")
    chat.expect_idle()
    expect(chat.replies.locator("script, img, iframe, style, image")).to_have_count(0)
    links = chat.replies.locator("a").evaluate_all("links => links.map(link => link.protocol)")
    assert set(links) == {"http:", "https:"}
    assert chat.page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith(chat.ui.url)] == []


def test_the_scroll_position_holds_while_text_streams(chat, project):
    lines = [{"say": f"Line {number}.\n\n"} for number in range(120)]
    chat.play(*lines[:60], {"wait_for": str(project / "go")}, *lines[60:], {"say": "The end."})
    expect(chat.replies).to_contain_text("Line 59.")
    chat.wait_at_end()
    chat.log.hover()
    chat.page.mouse.wheel(0, -500)
    chat.page.wait_for_function(f"log => ({GAP_BELOW})(log) >= 499", arg=chat.log.element_handle())
    line = chat.replies.get_by_text("Line 30.")
    before = line.bounding_box()["y"]
    (project / "go").touch()
    expect(chat.replies).to_contain_text("The end.")
    chat.expect_idle()
    assert line.bounding_box()["y"] == before
    chat.button("Jump to the latest").click()
    expect(chat.replies.get_by_text("The end.")).to_be_in_viewport()


@pytest.mark.slow
def test_huge_output_is_drawn_in_part_and_again_after_a_reload(chat):
    new = "".join(f"line {number}\n" for number in range(50_000))
    diff = {"type": "diff", "path": "/project/big.txt", "oldText": "", "newText": new}
    edit = {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "big", "kind": "edit", "status": "completed"}
    turn = chat.play({"say_large": 4 * 2**20}, {"update": {**edit, "content": [diff]}})
    chat.field.fill("typed meanwhile")
    chat.ui.stack.api.wait_turn(turn)
    for _ in range(2):
        expect(chat.log.locator(".diff")).to_contain_text("line 1")
        expect(chat.field).to_have_value("typed meanwhile")
        assert chat.log.evaluate("log => log.textContent.length") < 200_000
        assert chat.log.evaluate("log => log.querySelectorAll('*').length") < 5000
        chat.page.reload()


@pytest.mark.slow
def test_the_rail_and_an_address_lead_to_old_turns_of_a_long_chat(node, bare_stack, open_workspace):
    ui = open_workspace(bare_stack)
    chat = ChatPage(ui, long_chat(node, 1000))
    expect(chat.replies.last).to_contain_text("Reply 100.")
    assert chat.log.locator(".chat-row").count() < 80
    chat.panel.get_by_role("toolbar", name="Turns").get_by_role("button").first.click()
    expect(chat.log.get_by_text("Prompt 1.", exact=True)).to_be_in_viewport()
    ChatPage(ui, chat.id, item="40-run")
    expect(chat.log.get_by_text("pytest -k case_40").first).to_be_in_viewport()


@pytest.mark.slow
def test_an_item_of_an_unknown_kind_is_a_plain_row(node, played):
    node.emit(played.id, *item("novel", "From a later version."))
    expect(played.log).to_contain_text("From a later version.")


@pytest.mark.slow
def test_a_chat_is_forked_and_exported(chat):
    chat.send("remember the walrus")
    expect(chat.replies).to_have_text("echo: remember the walrus")
    with chat.page.expect_download() as download:
        chat.ui.command("Export as Markdown")
    assert "echo: remember the walrus" in download.value.path().read_text()
    chat.ui.command("Fork to a harness")
    chat.ui.dialog.get_by_role("radio", name="fake").check()
    chat.ui.submit("Fork")
    wait_for(lambda: chat.id not in chat.page.evaluate("location.href"), "the fork's tab")
    chat.send("what was it?")
    expect(chat.replies.last).to_contain_text("what was it?")
    expect(chat.replies.last).to_contain_text("walrus")
