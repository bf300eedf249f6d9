"""Opening and scrolling a trajectory of 5,000 calls."""

import contextlib

from playwright.sync_api import expect

from tests.bench._browsing import workspace
from tests.bench._figures import Figure, milliseconds, percentile
from tests.browser.played_chat import item, ran
from tests.server.played_node import PlayedNode

CALLS = 5000
SCROLL = """async list => {
    const times = [];
    for (let frame = 0; frame < 300; frame++) {
        list.scrollTop -= 60;
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, index) => time - times[index]);
}"""


def run(stack):
    stack.start_hub()
    with contextlib.closing(PlayedNode(stack)) as node, workspace(stack) as ui:
        session_id = node.link().new_session()
        figures = {"model": "a-model", "input_tokens": 900, "output_tokens": 90, "first_token_ms": 1, "duration_ms": 3}
        for start in range(0, CALLS, 250):
            steps = [(*item(f"c{n}", call=figures), *ran(f"t{n}", f"step {n}")) for n in range(start, start + 250)]
            node.emit(session_id, *(event for step in steps for event in step))

        def show():
            expect(ui.open("trajectory", session=session_id).get_by_text(f"step {CALLS - 1}")).to_be_in_viewport()

        yield Figure("loading the page, with 5,000 calls and their tool calls", milliseconds(show), "ms")
        frames = ui.panel("trajectory").get_by_role("listbox").evaluate(SCROLL)
        yield Figure("scrolling 60 px a frame: frames a second", 1000 * len(frames) / sum(frames), "/s", over=50)
        yield Figure("p99 frame", percentile(frames, 99), "ms", under=51)
