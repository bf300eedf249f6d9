"""One round: a chat, an approval, a terminal, a card, a worktree and a pull request meet faults, and every
promise is checked."""

import contextlib
import os
import uuid

from tests.chaos import pulls, worktrees
from tests.faults import promises
from tests.faults.chat import FakeChat
from tests.support.cards import Card
from tests.support.terminal import Console
from tests.support.waiting import wait_for
from truss_api.errors import TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

CHUNKS = 150
AWKWARD = "<b>é</b> [red]'; DROP TABLE items; -- $(true) \x1b[2J \u2028 %s {0} "
MOST_DISPATCHES = 6


def play(stack, project, on_forge, passing, lethal):
    """`on_forge` is a repository and its checkout. A turn outlives the `passing` faults, and `lethal` follows them."""
    dice, mark = stack.dice, uuid.uuid4().hex
    with contextlib.ExitStack() as ending, promises.harmless(project, "unsaved.txt", "ignored.local"):
        talker, asker = (ending.enter_context(_chat(stack)) for _ in range(2))
        console = Console(stack.api)
        ending.callback(console.close_screens)
        console.type(f"kept={mark}\r")
        asked = asker.send({"shell": "echo ran >> proof"})
        approval = stack.api.wait_approval(asker.id)
        shipped, step = pulls.begin(stack, *on_forge, mark)
        card = Card.add(stack, project, f"echo good {mark} > work.txt").dispatch()
        if dice.random() < 0.6:
            card.rests(pb.TASK_STATE_REVIEW)
            card.complete(request_id=f"merge-{mark}") if dice.random() < 0.6 else _change_late(card, dice, mark)
        own = worktrees.begin(stack, project, mark)
        pulls.set_going(shipped, step)
        steps = {"count": {"to": CHUNKS, "delay": 0.005}}, talker.hold
        turn = talker.send(*steps, request_id=mark)
        talker.wait_seen("1 ")

        with promises.durable(talker, [turn]), promises.alive(talker, turn), promises.alive(asker, asked):
            for fault in passing:
                if undo := getattr(stack, fault)(talker):
                    ending.callback(undo)
            talker.wait_seen(f"{CHUNKS} ")
            wait_for(lambda: _is_well(stack), "the node to be linked and the disks to be well")
        assert console.ask("$kept") == mark, "alive: the terminal's shell is another"
        promises.whole(talker)

        assert talker.send(*steps, request_id=mark).id == turn.id, "once: a retried prompt made a turn"
        for _ in range(2):
            stack.api.AnswerApproval(approval_id=approval.id, option_id="yes", request_id=f"answer-{mark}")
        assert stack.api.wait_turn(asked).state == TURN_STATE_COMPLETED
        assert (asker.folder / "proof").read_text() == "ran\n", "once: the command ran twice"

        with promises.durable(talker, [turn]), promises.tidy(talker.pids(), [os.getpid(), stack.hub.pid]):
            getattr(stack, lethal)(talker)
        promises.resumable(talker, turn)
        promises.literal(talker, AWKWARD + mark)
        for chat in (talker, asker):
            promises.once(chat)
        _merge(card)
        promises.gated(card)
        promises.seen(card)
        assert project.git("log", "--oneline", f"-S{mark}", "main").count("\n") == 0, "once: it was merged twice"
        assert mark in (project / "work.txt").read_text()
        worktrees.finish(own, mark)
        pulls.finish(shipped)
        promises.confined(stack.baits)
        promises.closed(stack.home.grpc_address.read())
        stack.api.DeleteTask(task_id=card.id)
        if console.row():
            stack.api.CloseTerminal(terminal_id=console.id)


@contextlib.contextmanager
def _chat(stack):
    chat = FakeChat(stack)
    try:
        yield chat
    finally:
        chat.watcher.close()
    with promises.tidy(list(filter(promises.is_running, chat.pids())), [stack.node.pid]):
        stack.api.DeleteSession(session_id=chat.id)
    stack.api.RemoveHarness(name=chat.name)


def _is_well(stack):
    status = stack.api.GetStatus()
    if status.problems or not status.node_pid:
        return False
    with contextlib.suppress(TrussError):  # the hub may not know yet that the link was cut
        return stack.api.ResolveFolder(path=str(stack.project))
    return False


def _change_late(card, dice, mark):
    """The card's folder is edited, or its target rewritten, after its checks."""
    if dice.random() < 0.5:
        card.worktree.write({"late.txt": mark[::-1]})
    else:
        card.project.git("commit", "--amend", "--allow-empty", "--message", f"Reworded {dice.random()}")


def _merge(card):
    """As a person would. A fault may block a card, but running it again must bring it home."""
    resting = pb.TASK_STATE_BLOCKED, pb.TASK_STATE_REVIEW, pb.TASK_STATE_COMPLETE
    for _ in range(MOST_DISPATCHES):
        wait_for(lambda: card.task.state in resting, "the card to come to rest")
        if card.task.state == pb.TASK_STATE_COMPLETE:
            return
        with contextlib.suppress(TrussError):  # it may have gone back through its checks just now
            card.complete() if card.task.state == pb.TASK_STATE_REVIEW else card.dispatch()
