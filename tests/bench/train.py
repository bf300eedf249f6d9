"""A train of eight branches: how often the checks run."""

from tests.bench._figures import Figure, milliseconds
from tests.support import fake_agent
from tests.support.trains import Line, arrive, merge_together
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb

BRANCHES = 8
# The two places that cost the most: it is found by failing alone, or by all before it passing.
BAD_PLACES = (0, 1)


def run(stack):
    fake_agent.install(stack.start().api)
    runs, taken = ride(stack, "good")
    yield Figure(f"{BRANCHES} good branches, the checks", runs, "runs", under=2, over=0)
    yield Figure("from the word until all have landed", taken, "ms")
    for place in BAD_PLACES:
        runs, taken = ride(stack, f"bad{place}", place)
        yield Figure(f"with a bad one in place {place + 1}, the checks", runs, "runs", under=8)
        yield Figure("from the word until the rest have landed", taken, "ms")


def ride(stack, name, bad=None):
    """Returns how often the checks ran after the word, and the milliseconds until the train had ended."""
    folder = stack.root / name
    folder.mkdir()
    line = Line(folder)
    chats = [WorktreeChat.start(stack, line.project, title=f"Work {each}") for each in range(BRANCHES)]
    for place, chat in enumerate(chats):
        chat.rests(pb.WORK_STATE_OPEN)
        chat.worktree.write({"right" if place == bad else f"file{place}": ""})
        chat.check()
    line.project.commit({"left": ""})
    line.forget_runs()
    taken = milliseconds(lambda: merge_together(chats) and arrive(chats))
    landed = [place for place, chat in enumerate(chats) if chat.work.state == pb.WORK_STATE_MERGED]
    assert landed == [place for place in range(BRANCHES) if place != bad]
    assert bad is None or chats[bad].work.left_behind.train.at_fault
    return len(line.runs), taken
