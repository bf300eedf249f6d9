"""A chat and a keyboard beside a terminal that runs `yes`."""

import time
from contextlib import closing
from statistics import median

from tests.bench._figures import Figure, milliseconds, percentile, resident_mb
from tests.bench._reading import Reader
from tests.bench.streaming import STAMPS, delays
from tests.support import fake_agent
from tests.support.terminal import Console
from tests.support.waiting import wait_for
from truss_api import limits

KEYS = 200
FLOOD_BYTES = 30 * limits.MIB


def run(stack):
    api = stack.start().api
    session_id = api.CreateSession(harness=fake_agent.install(api), folder=str(stack.project)).session.id
    api.wait_turn(api.SendPrompt(session_id=session_id, text="start").turn)
    typed, flooded = Console(api, ["cat"], watch=True), Console(api, watch=True)
    try:
        yield Figure("key to echo through the API, median", echo_delay(typed), "ms", under=30)
        stalled = api.ReadTerminal(terminal_id=flooded.id, timeout=None)
        flooded.type("yes\r")
        # By then the scrollback is full.
        wait_for(lambda: flooded.screen.offset > 3 * limits.SCROLLBACK, "the flood")
        before = resident_mb(stack.hub, stack.node)

        with closing(Reader(stack, [session_id])) as reader:
            api.SendPrompt(session_id=session_id, text=STAMPS)
            yield Figure("beside `yes`: a chat's p99 delay", percentile(delays(reader.texts()), 99), "ms", under=50)
        yield Figure("beside `yes`: key to echo, median", echo_delay(typed), "ms", under=30)
        wait_for(lambda: flooded.screen.offset > FLOOD_BYTES, "the stalled reader's buffers to fill", 300)
        filled = resident_mb(stack.hub, stack.node)
        yield Figure("hub and node grow in the first 30 MiB, one reader stalled", filled - before, "MB")
        wait_for(lambda: flooded.screen.offset > 10 * FLOOD_BYTES, "the rest of the flood", 300)
        yield Figure("and in the next 270 MiB", resident_mb(stack.hub, stack.node) - filled, "MB", under=3)
        stalled.cancel()
    finally:
        typed.close_screens()
        flooded.close_screens()


def echo_delay(console):
    def press():
        console.screen.changed.clear()
        console.type("k")
        assert console.screen.changed.wait(60)

    times = []
    for _ in range(KEYS):
        time.sleep(0.02)
        times.append(milliseconds(press))
    return median(times)
