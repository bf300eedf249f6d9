"""The cards that a release left in every state open as they were, and each can be finished."""

import contextlib
from pathlib import Path

import pytest

from tests.releases.cards import GATE, as_shown, padded, unpack_cards
from tests.releases.unsent import put_agent_on_path
from tests.releases.write import SCRATCH
from tests.support.cards import Card
from tests.support.checkout import Checkout
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb

ARCHIVES = sorted(Path(__file__).parent.glob("*/cards.tar.gz"))
IDLE = (pb.TASK_STATE_BACKLOG, pb.TASK_STATE_PLANNED, pb.TASK_STATE_BLOCKED)
# A hub that starts renews every lease, and a queue's words now name a command.
CHANGING = ("revision", "lease", "reason")


@pytest.fixture
def stack(tmp_path):
    with contextlib.closing(Stack(padded(tmp_path.resolve()))) as stack:
        yield stack
        print(stack.output())


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.parent.name)
def test_each_card_opens_as_it_was_and_can_be_finished(stack, archive):
    then = unpack_cards(archive, padded(SCRATCH), stack.root)
    assert {task["state"] for task in then.values()} == set(pb.TaskState.keys()) - {"TASK_STATE_UNSPECIFIED"}
    for address in (stack.home.grpc_address, stack.home.web_url, stack.home.sandbox_port):
        address.path.unlink()
    put_agent_on_path(stack)
    stack.start_hub()

    now = as_shown(stack.api)
    for task_id, task in then.items():
        if task["title"] != "rate_limited":  # its wait is long over
            assert _lasting(now[task_id], task) == _lasting(task, task)
            assert now[task_id].get("reason", "").startswith(task.get("reason", "")) or task["title"] == "queued"

    (stack.user_home / GATE).touch()
    stack.start_node()
    cards = [Card(stack, Checkout(Path(task["root"])), task_id) for task_id, task in then.items()]
    wait_for(lambda: all([_finish(card) for card in cards]), "every card to be over", 200)  # noqa: C419
    for card in cards:
        name = card.task.title
        assert card.project.git("show", f"main:{name}") == name
    assert (stack.project / "shop" / "late").read_text() == "late\n"


def _lasting(task, names):
    return {name: task.get(name) for name in names if name not in (*CHANGING, "moves")}


def _finish(card):
    """Takes the next step as a person would. Returns whether it is over."""
    task = card.task
    try:
        if task.state in IDLE:
            card.dispatch()
        elif task.state == pb.TASK_STATE_AWAITING_APPROVAL:
            card.api.ApproveTask(task_id=card.id)
        elif task.state == pb.TASK_STATE_EXTERNAL:
            card.worktree.commit({})
            card.api.VerifyTask(task_id=card.id)
        elif task.state == pb.TASK_STATE_REVIEW:
            card.api.CompleteTask(task_id=card.id, commit=task.verification.commit)
    except TrussError as error:
        assert error.reason in (Reason.MOVE_REFUSED, Reason.BRANCH_MOVED), error  # it moved just now
    return task.state in (pb.TASK_STATE_COMPLETE, pb.TASK_STATE_DROPPED)
