"""A round's chat in a worktree: it is somewhere on its way to a merge when the faults come."""

import contextlib

from tests.faults import promises
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.errors import TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.task_pb2 import MergeMethod

MOST_STEPS = 12
_RESTING = (pb.WORK_STATE_FAILED, pb.WORK_STATE_OPEN, pb.WORK_STATE_READY, pb.WORK_STATE_MERGED)


def begin(stack, project, mark):
    """It is left being prepared, at rest, being synced, being checked or being merged."""
    dice, api = stack.dice, stack.api
    chat = WorktreeChat.start(stack, project, title=f"Round {mark[:6]}")
    chat.method = dice.choice(MergeMethod.values())
    step = dice.choice(["prepare", "rest", "sync", "check", "merge", "merge"])
    if step != "prepare":
        _work(chat, mark)
    if step == "sync":
        api.SyncWork(worktree_id=chat.id, rebase=dice.random() < 0.5)
    elif step == "check":
        api.CheckWork(worktree_id=chat.id)
    elif step == "merge":
        api.CheckWork(worktree_id=chat.id)
        if _rested(chat).state == pb.WORK_STATE_READY:
            with contextlib.suppress(TrussError):  # the card's round may have rewritten its target just now
                chat.complete(method=chat.method)
    return chat


def finish(chat, mark):
    """As a person would. No fault may have cost it any work, committed or not."""
    if not chat.api.ListTurns(session_id=chat.chat_id).turns:
        _rested(chat)
        _work(chat, mark)
    for _ in range(MOST_STEPS):
        state = _rested(chat).state
        if state == pb.WORK_STATE_MERGED:
            break
        with contextlib.suppress(TrussError):  # its host may have noticed something just now
            chat.complete(method=chat.method) if state == pb.WORK_STATE_READY else chat.api.CheckWork(
                worktree_id=chat.id
            )
    promises.gated(chat)
    promises.seen(chat)
    for name, text in _files(mark).items():
        assert (chat.project / name).read_text() == text, f"harmless: {name} did not land"
    folder = chat.worktree.path
    assert (folder / "notes.local").read_text() == "mine\n", "harmless: an ignored file went from under its chat"
    chat.api.DeleteSession(session_id=chat.chat_id)
    wait_for(lambda: not chat.work.tidying, "its folder to be tidied")


def _files(mark):
    return {"committed.txt": f"{mark[:8]}\n", "uncommitted.txt": f"{mark[8:16]}\n"}


def _work(chat, mark):
    first, second = (f"echo {text.strip()} > {name}" for name, text in _files(mark).items())
    chat.run(first, "git add committed.txt; git commit -m Begin", second, "echo mine > notes.local")


def _rested(chat):
    return chat.until(lambda work: work.state in _RESTING, "the worktree to come to rest")
