"""The page while four chats stream in four windows, and from a key to its echo in a terminal."""

from playwright.sync_api import expect

from tests.bench._browsing import workspace
from tests.bench._figures import Figure, percentile
from tests.browser.played_chat import REPLY
from tests.support import fake_agent

CHATS = 4
CHUNKS, RATE = 1000, 100
KEYS = 100
WATCH_TASKS = """() => {
    window.tasks = [];
    new PerformanceObserver(list => tasks.push(...list.getEntries().map(task => task.duration)))
        .observe({type: "longtask"});
    window.frameTimes = [];
    const tick = time => { frameTimes.push(time); requestAnimationFrame(tick); };
    requestAnimationFrame(tick);
}"""
WATCH_ECHO = """rows => {
    window.echoes = [];
    let pressed, before;
    addEventListener("keydown", event => { pressed = event.timeStamp; before = rows.textContent; }, true);
    new MutationObserver(() => {
        if (pressed && rows.textContent != before) { echoes.push(performance.now() - pressed); pressed = 0; }
    }).observe(rows, {childList: true, subtree: true, characterData: true});
}"""


def run(stack):
    stack.env["SHELL"] = str(stack.bin / "bash")
    (stack.user_home / ".bash_profile").write_text("PS1='ready$ '")
    fake_agent.install(stack.start().api)
    with workspace(stack) as ui:
        yield from echo(ui)
        yield from four_chats(ui)


def echo(ui):
    rows = ui.open("terminal").locator(".xterm-rows")
    expect(rows).to_contain_text("ready$")
    rows.evaluate(WATCH_ECHO)
    for count in range(1, KEYS + 1):
        ui.page.keyboard.press("x")
        ui.page.wait_for_function("count => echoes.length == count", arg=count)
        # A person's keys do not keep time with the frames.
        ui.page.wait_for_timeout(30 + count * 7 % 17)
    echoes = ui.page.evaluate("echoes")
    yield Figure("key to echo, median", percentile(echoes, 50), "ms", under=30)
    yield Figure("key to echo, p95", percentile(echoes, 95), "ms")
    ui.page.keyboard.press("Alt+w")


def four_chats(ui):
    api = ui.stack.api
    folder = str(ui.stack.project)
    chats = [api.CreateSession(harness="fake", folder=folder, title=f"Chat {n}").session.id for n in range(CHATS)]
    for number, split in enumerate((None, "Alt+\\", "Alt+-", "Alt+-")):
        api.wait_turn(api.SendPrompt(session_id=chats[number], text="start").turn)
        if number == CHATS - 1:
            ui.tab("Chat 0").click()
        ui.command(f"Chat {number}")
        if split:
            ui.page.keyboard.press(split)
    expect(ui.panel("chat").locator(".chat-reply")).to_have_count(CHATS)

    text = "".join(REPLY.format(number) for number in range(CHUNKS))[: CHUNKS * 6] + "\n\nThe end."
    prompt = fake_agent.script({"trickle": {"text": text, "size": 6, "rate": RATE}})
    ui.page.evaluate(WATCH_TASKS)
    for turn in [api.SendPrompt(session_id=chat, text=prompt).turn for chat in chats]:
        api.wait_turn(turn)
    expect(ui.page.locator(".chat-reply", has_text="The end.")).to_have_count(CHATS)
    tasks, frames = ui.page.evaluate("[tasks, frameTimes]")
    yield Figure("longest task; the browser reports none under 50 ms", max(tasks, default=0), "ms", under=100)
    yield Figure("frames a second meanwhile", len(frames) / (frames[-1] - frames[0]) * 1000, "/s")
