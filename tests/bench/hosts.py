"""Many nodes on one hub, over TLS, and what one idle node costs."""

import contextlib
import resource
import subprocess
import sys
import time

import psutil

from tests.bench._figures import Figure, milliseconds, percentile
from tests.hosts.remote import Remote, second_loopback
from tests.support.waiting import wait_for

COUNTS = (200, 1000)
IDLE_SECONDS = 30


def run(stack):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 20_000), most))
    stack.start_hub()
    stack.api.UpdateNetwork(listen={"values": [second_loopback()]})
    with contextlib.closing(Remote(stack.root / "box", stack, "box")) as box:
        node = psutil.Process(box.join().node.pid)
        yield Figure("an idle node", idle_percent(node), "% cpu", under=1)
        yield Figure("its memory before any session", node.memory_info().rss / 1e6, "MB", under=70)

    def online():
        return len(stack.api.ListHostLoads(page_size=1000).loads)

    with contextlib.ExitStack() as scope:
        for before, count in zip((0, *COUNTS), COUNTS, strict=False):
            codes = [stack.api.AddHost(name=f"n{number}").invitation.code for number in range(before, count)]
            command = [sys.executable, "-m", "tests.bench._nodes", stack.root / f"nodes{count}"]
            nodes = scope.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
            scope.callback(nodes.kill)
            nodes.stdin.write("\n".join(codes).encode())
            nodes.stdin.close()
            wait_for(lambda count=count: online() == count, "every node to link", 600)

            stack.kill_hub()
            start = time.monotonic()
            stack.start_hub()
            wait_for(lambda count=count: online() == count, "every node to be back", 600)
            target = 30 if count == COUNTS[0] else None
            yield Figure(f"{count} nodes: all back after a restart", time.monotonic() - start, "s", under=target)
            hub = psutil.Process(stack.hub.pid)
            yield Figure(f"{count} nodes: the idle hub", idle_percent(hub), "% cpu")
            yield Figure(f"{count} nodes: its memory", hub.memory_info().rss / 1e6, "MB")
            calls = [milliseconds(stack.api.ListSessions) for _ in range(500)]
            yield Figure(f"{count} nodes: a call's p99", percentile(calls, 99), "ms")


def idle_percent(process):
    time.sleep(3)
    return process.cpu_percent(IDLE_SECONDS)
