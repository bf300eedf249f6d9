"""The terminal UI in a pseudo-terminal of 120 by 40: opening a long chat, and keys while text streams."""

import contextlib
import time
from statistics import median

import pexpect

from tests.bench._figures import Figure, milliseconds, percentile
from tests.browser.played_chat import ITEMS_A_TURN, long_chat
from tests.server.played_node import PlayedNode
from tests.support import fake_agent
from tests.support.stack import SCRIPTS

ITEMS = 10_000
CHUNKS_A_SECOND = 200
# None of these is anywhere else on the screen.
KEYS = "".join(map(chr, range(0x410, 0x450)))
PARAGRAPH = "Some **bold** and `coded` words go on for a while.\n\n- one\n- two\n\n```py\nx = f(1)\n```\n\n"


@contextlib.contextmanager
def terminal(stack, *arguments):
    env = stack.env | {"TERM": "xterm-256color"}
    child = pexpect.spawn(
        str(SCRIPTS / "trussctl"), ["tui", *arguments], env=env, encoding="utf-8", dimensions=(40, 120)
    )
    child.delaybeforesend = child.delayafterread = None
    with contextlib.closing(child):
        yield child


def run(stack):
    stack.start_hub()
    last = f"Reply {ITEMS // ITEMS_A_TURN}."
    with contextlib.closing(PlayedNode(stack)) as node:
        session_id = long_chat(node.link(), ITEMS)
        opening, starting = [], []
        for _ in range(5):
            with terminal(stack) as child:
                child.expect_exact(f"{ITEMS} items")
                opening.append(milliseconds(lambda child=child: (child.send("\r"), child.expect_exact(last))))
            start = time.perf_counter()
            with terminal(stack, session_id) as child:
                child.expect_exact(last)
                starting.append((time.perf_counter() - start) * 1000)
        node.leave()
    yield Figure("from Enter to the end of 10,000 items, median", median(opening), "ms", under=1000)
    yield Figure("the same from the shell, with Python's start", median(starting), "ms")

    stack.start_node()
    fake_agent.install(stack.api)
    session = stack.api.CreateSession(harness="fake", folder=str(stack.project)).session
    with terminal(stack, session.id) as child:
        child.expect_exact("for a new line")
        trickle = {"text": PARAGRAPH * 400, "size": 6, "rate": CHUNKS_A_SECOND}
        stack.api.SendPrompt(session_id=session.id, text=fake_agent.script({"trickle": trickle}))
        child.expect_exact("working")
        delays = []
        for key in KEYS:
            child.expect([pexpect.TIMEOUT], timeout=0.2)
            delays.append(milliseconds(lambda key=key: (child.send(key), child.expect_exact(key))))
        assert stack.api.GetSession(session_id=session.id).session.active_turn_id
    yield Figure("from a key to its echo while it streams, median", median(delays), "ms", under=50)
    yield Figure("the same, p95", percentile(delays, 95), "ms", under=50)
