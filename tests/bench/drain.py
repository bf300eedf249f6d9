"""100 queued cards on fake agents, from the first dispatch to the last in Review."""

import time

from tests.bench._figures import Figure
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, Card, new_project
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2 as pb

CARDS, CAP = 100, 4


def run(stack):
    api, project = stack.start().api, new_project(stack.project)
    fake_agent.install(api)
    api.SetBoardLimits(limits={"max_running": CAP})
    cards = [Card.add(stack, project, GOOD_WORK) for _ in range(CARDS)]
    running = []

    def drained():
        board = api.GetBoard(counts_only=True).board
        running.append(board.running)
        return not board.running + board.queued

    start = time.monotonic()
    for card in cards:
        card.dispatch()
    wait_for(drained, "the queue to drain", 600)
    seconds = time.monotonic() - start
    tasks = [card.task for card in cards]
    assert all(task.state == pb.TASK_STATE_REVIEW for task in tasks)
    yield Figure("the most that ran at once", max(running), "", under=CAP + 1)
    yield Figure("all of them", seconds, "s")
    yield Figure("a card's share, agent and check included", seconds / CARDS, "s", under=1)
    yield Figure("a card's lease, mean", sum(task.work_seconds for task in tasks) / CARDS, "s")
