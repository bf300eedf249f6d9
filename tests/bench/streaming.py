"""From a harness's write to a client's read, beside a bare pipe."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from tests.bench._bare import BareFakeAgent
from tests.bench._figures import Figure, cpu_seconds, percentile, resident_mb
from tests.bench._reading import Reader, over_grpc, over_grpc_web
from tests.support import fake_agent

SESSIONS = 20
RATE = 100
SECONDS = 10
STAMPS = fake_agent.script({"stamp": {"chunks": RATE * SECONDS, "rate": RATE}})
FLOOD_CHUNKS, FLOOD_TEXT = 200_000, "a token "
FLOOD = fake_agent.script({"flood": {"chunks": FLOOD_CHUNKS, "text": FLOOD_TEXT}})


def run(stack):
    api = stack.start().api
    fake_agent.install(api)
    sessions = [api.CreateSession(harness="fake", folder=str(stack.project)).session.id for _ in range(SESSIONS)]
    for session_id in sessions:
        api.wait_turn(api.SendPrompt(session_id=session_id, text="start").turn)

    def through_truss(count, prompt, transport=over_grpc):
        # The prompts go from another thread, so that the first chunks do not wait for the last prompt.
        with closing(Reader(stack, sessions[:count], transport)) as reader, ThreadPoolExecutor(1) as sender:
            for session_id in sessions[:count]:
                sender.submit(api.SendPrompt, session_id=session_id, text=prompt)
            yield from reader.texts(count)

    yield from delay_figures("1 session, bare pipe", 1, bare_delays(stack, 1))
    yield from delay_figures("1 session, gRPC", 1, delays(through_truss(1, STAMPS)))
    yield from delay_figures(f"{SESSIONS} sessions, bare pipes", SESSIONS, bare_delays(stack, SESSIONS))
    for name, transport in (("gRPC", over_grpc), ("gRPC-Web", over_grpc_web)):
        with cpu_seconds(hub=stack.hub, node=stack.node) as used:
            measured = delays(through_truss(SESSIONS, STAMPS, transport))
        yield from delay_figures(f"{SESSIONS} sessions, {name}", SESSIONS, measured, median_under=15, p99_under=50)
        for program, seconds in used.items():
            yield Figure(f"  processor time a chunk, {program}", seconds / len(measured) * 1e6, "µs")

    with closing(BareFakeAgent(stack, stack.project)) as bare:
        bare.prompt(FLOOD)
        yield Figure("flood, bare pipe: chunks a second", flood_rate(bare.chunks()), "/s")
    yield Figure("flood, gRPC: chunks a second", flood_rate(through_truss(1, FLOOD)), "/s")
    yield Figure("hub and node afterwards", resident_mb(stack.hub, stack.node), "MB", under=200)


def delays(texts):
    """In milliseconds, for each reading of the clock in the texts."""
    return [(time.monotonic_ns() - int(stamp)) / 1e6 for text in texts for stamp in text.split()]


def bare_delays(stack, count):
    with ExitStack() as ending, ThreadPoolExecutor(count) as readers:
        agents = [ending.enter_context(closing(BareFakeAgent(stack, stack.project))) for _ in range(count)]

        def read(agent):
            agent.prompt(STAMPS)
            return delays(agent.chunks())

        return [delay for each in readers.map(read, agents) for delay in each]


def delay_figures(name, sessions, measured, median_under=None, p99_under=None):
    assert len(measured) == sessions * RATE * SECONDS, f"{len(measured)} chunks arrived"
    yield Figure(f"{name}: median delay", percentile(measured, 50), "ms", under=median_under)
    yield Figure(f"{name}: p99 delay", percentile(measured, 99), "ms", under=p99_under)


def flood_rate(texts):
    start = time.monotonic()
    size = sum(map(len, texts))
    assert size == FLOOD_CHUNKS * len(FLOOD_TEXT), f"{size} bytes arrived"
    return FLOOD_CHUNKS / (time.monotonic() - start)
