"""From a click on a chat to the frame after its last page is painted, and the weight of the first load."""

import contextlib
from statistics import median

from playwright.sync_api import expect

from tests.bench._browsing import workspace
from tests.bench._figures import Figure
from tests.browser.played_chat import ITEMS_A_TURN, long_chat
from tests.server.played_node import PlayedNode

SIZES = (100, 10_000)
RUNS = 7
OPEN = """async (link, last) => {
    const frame = () => new Promise(requestAnimationFrame);
    const shown = reply => reply.textContent.includes(last) && reply.getBoundingClientRect().top < innerHeight
        && reply.checkVisibility({visibilityProperty: true});
    const start = performance.now();
    link.click();
    while (![...document.querySelectorAll(".panel:not([inert]) .chat-reply")].some(shown)) await frame();
    await frame();
    return performance.now() - start;
}"""
LOADED = """last => [...document.querySelectorAll(".chat-reply")]
    .some(reply => reply.textContent.includes(last)) && performance.now()"""
SCRIPT_BYTES = """performance.getEntriesByType("resource").filter(({name}) => name.endsWith(".js"))
    .reduce((sum, {encodedBodySize}) => sum + encodedBodySize, 0)"""


def run(stack):
    stack.start_hub()
    with contextlib.closing(PlayedNode(stack)) as node, workspace(stack) as ui:
        node.link()
        expect(ui.panel("welcome")).to_contain_text("Welcome")
        yield Figure("gzipped JavaScript of the first load", ui.page.evaluate(SCRIPT_BYTES) / 1000, "KB", under=350)
        sessions = {size: long_chat(node, size) for size in SIZES}
        expect(ui.open("chat", session=node.new_session()).get_by_role("textbox")).to_be_visible()
        yield Figure("the same, with a chat open", ui.page.evaluate(SCRIPT_BYTES) / 1000, "KB", under=350)

        times = {size: [] for size in sessions}
        for _ in range(RUNS):
            for size in sessions:
                # A new page holds nothing of the chat.
                ui.page.reload()
                expect(ui.panel("chat").get_by_role("textbox")).to_be_visible()
                link = ui.page.get_by_role("navigation").get_by_role("link", name=f"{size} items")
                times[size].append(link.evaluate(OPEN, f"Reply {size // ITEMS_A_TURN}."))
                ui.page.keyboard.press("Alt+w")
                expect(ui.tab(f"{size} items")).to_have_count(0)
        loads = []
        for _ in range(RUNS):
            ui.open("chat", session=sessions[SIZES[-1]])
            ui.page.reload(wait_until="commit")
            loads.append(ui.page.wait_for_function(LOADED, arg=f"Reply {SIZES[-1] // ITEMS_A_TURN}.").json_value())
        yield Figure("page load to the last line of 10,000, median", median(loads), "ms", under=800)
    short, long = (median(times[size]) for size in SIZES)
    yield Figure("100 items, median", short, "ms")
    yield Figure("10,000 items, median", long, "ms", under=300)
    yield Figure("10,000 items against 100", long / short, "times", under=1.5)
