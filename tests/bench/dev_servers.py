"""What Truss adds to the start of a dev server, and what it costs to notice an agent's ports."""

import socket
import subprocess
import time
from statistics import median

from tests.bench._figures import Figure, cpu_seconds, milliseconds
from tests.previews.serving import Served, project_with, reported, serve
from tests.support import fake_agent
from tests.support.waiting import free_port, wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_NETWORK
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL

STARTS = 5
WATCHED_SECONDS = 20


def run(stack):
    fake_agent.install(stack.start().api)
    project = project_with(stack.root / "shop", web=serve())
    yield Figure("a small server answers, started by hand", median(by_hand(project) for _ in range(STARTS)), "ms")
    for name, level in (("files", SANDBOX_LEVEL_FILES), ("network", SANDBOX_LEVEL_NETWORK)):
        session = {"sandbox": level, "approval_mode": APPROVAL_MODE_ALL}
        chat = WorktreeChat.start(stack, project, "true", title=name, session=session)
        web = Served(stack, chat.id)
        yield Figure(f"started as a preview under {name}", median(as_preview(web) for _ in range(STARTS)), "ms")
        web.stop()

    chat.run({"shell": f"{serve(port=free_port())} > /dev/null 2>&1 &"})
    waited = milliseconds(lambda: wait_for(lambda: any(row.session_id for row in reported(stack).values()), "it"))
    yield Figure("an agent's port is offered after its turn", waited, "ms", under=5000)
    with cpu_seconds(node=stack.node) as used:
        time.sleep(WATCHED_SECONDS)
    yield Figure("the node's CPU while it watches that port", 100 * used["node"] / WATCHED_SECONDS, "%", under=1)


def as_preview(web):
    web.stop()
    return milliseconds(lambda: (web.start(), web.rests()))


def by_hand(project):
    port, began = free_port(), time.perf_counter()

    def answers():
        with socket.socket() as trial:
            return not trial.connect_ex(("127.0.0.1", port))

    with subprocess.Popen(serve(port=port).split(), cwd=project.path, env={}, stdout=subprocess.DEVNULL) as server:
        wait_for(answers, "the server")
        taken = time.perf_counter() - began
        server.kill()
    return taken * 1000
