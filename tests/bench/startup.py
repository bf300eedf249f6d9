"""How soon Truss is ready, and what it holds before any session."""

import subprocess
import sys
import time
from statistics import median

from tests.bench._figures import Figure, cpu_seconds, milliseconds, resident_mb

IDLE_SECONDS = 10
RUNS = 15


def run(stack):
    def timed(*command):
        return milliseconds(lambda: stack.trussctl(*command))

    up = ("up", "--detach", "--no-open", "--port", "0", "--grpc-port", "0")
    yield Figure("`trussctl up` on a new home", timed(*up), "ms")
    floor = [sys.executable, "-c", "import grpc, typer"]
    pairs = [(timed("session", "list"), milliseconds(lambda: subprocess.run(floor, check=True))) for _ in range(RUNS)]
    listing, importing = map(median, zip(*pairs, strict=True))
    yield Figure("`trussctl session list`, median", listing, "ms")
    yield Figure("the same, against importing grpc and typer", listing / importing, "x", under=1.5)
    yield Figure("`trussctl restart`", timed("restart"), "ms")
    yield Figure("`trussctl down`", timed("down"), "ms")

    stack.start()
    with cpu_seconds(hub=stack.hub, node=stack.node) as used:
        time.sleep(IDLE_SECONDS)
    yield Figure("idle hub, share of a core", used["hub"] / IDLE_SECONDS * 100, "%")
    yield Figure("idle node, share of a core", used["node"] / IDLE_SECONDS * 100, "%", under=1)
    yield Figure("hub before any session", resident_mb(stack.hub), "MB")
    yield Figure("node before any session", resident_mb(stack.node), "MB", under=70)
    yield Figure("hub and node before any session", resident_mb(stack.hub, stack.node), "MB", under=150)
