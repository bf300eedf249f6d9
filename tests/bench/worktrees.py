"""Worktrees of a project of 5,000 files."""

import time

from tests.bench._figures import Figure, cpu_seconds, milliseconds, percentile
from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb

FILES = 5000
ROUNDS = 7
IDLE = 50
IDLE_SECONDS = 30


def run(stack):
    fake_agent.install(stack.start().api)
    files = {f"part{n % 25}/unit{n % 500}/file{n}.py": f"value_{n} = {n}\n" * 100 for n in range(FILES)}
    project = new_project(stack.project, files)
    project.git("gc", "--quiet")
    chats, plain, ours = [], [], []

    def start():
        chats.append(WorktreeChat.start(stack, project, title="Idle"))
        soon(lambda: chats[-1].work.state == pb.WORK_STATE_OPEN)

    for number in range(ROUNDS):
        plain.append(milliseconds(lambda number=number: project.git("worktree", "add", f"../plain{number}")))
        come_to_rest(stack)
        ours.append(milliseconds(start))
        come_to_rest(stack)
    yield Figure(f"git worktree add, median of {ROUNDS}", percentile(plain, 50), "ms")
    yield Figure(f"from a new chat until its worktree is ready, median of {ROUNDS}", percentile(ours, 50), "ms")
    yield Figure("the second over the first", percentile(ours, 50) / percentile(plain, 50), "times", under=1.3)

    while len(chats) < IDLE:
        start()
    come_to_rest(stack)
    with cpu_seconds(node=stack.node) as used:
        time.sleep(IDLE_SECONDS)
    yield Figure(f"the node with {IDLE} idle worktrees, of one core", used["node"] / IDLE_SECONDS * 100, "%", under=1)

    chat = chats[0]
    folder, branch = chat.worktree, chat.work.branch
    folder.write({"part1/unit1/new.py": "new = 1\n"})
    yield Figure("an edit, until it shows", soon(lambda: chat.work.status.uncommitted), "ms", under=3000)
    commit = folder.commit({})
    carried = soon(lambda: project.git("rev-parse", branch) == commit)
    yield Figure("a commit, until the project has it", carried, "ms", under=1000)
    yield Figure("and until it shows", carried + soon(lambda: chat.work.status.commit == commit), "ms")
    project.commit({"later.txt": ""})
    shown = sum(soon(lambda each=each: each.work.status.behind) for each in chats)
    yield Figure(f"a moved target, until all {IDLE} show it", shown, "ms")


def soon(condition):
    """How many milliseconds pass until it holds."""
    start = time.perf_counter()
    while not condition():
        assert time.perf_counter() - start < 120
        time.sleep(0.01)
    return (time.perf_counter() - start) * 1000


def come_to_rest(stack):
    def is_quiet():
        with cpu_seconds(node=stack.node) as used:
            time.sleep(1)
        return used["node"] < 0.02

    wait_for(is_quiet, "the node to come to rest", 120)
