"""A round's chat with a pull request on a real Gitea: it is somewhere on its way to a merge when the faults come."""

import contextlib

from tests.faults import promises
from tests.support.cards import SETTINGS
from tests.support.worktrees import WorktreeChat
from truss_api.errors import TrussError
from truss_api.v1 import work_pb2 as pb

MOST_STEPS = 12
_RESTING = (pb.WORK_STATE_OPEN, pb.WORK_STATE_READY, pb.WORK_STATE_MERGED)


def new_project(stack):
    """Returns the repository, which merges nothing until a job has passed, and a checkout of it."""
    stack.api.AddForge(forge=stack.world.forge)
    repository = stack.world.create_repository({"truss.toml": SETTINGS, "work.txt": "good\n"})
    repository.protect(jobs=["test"])
    checkout = repository.clone_to(stack.root / "shipped")
    checkout.git("config", "user.name", "Test")
    checkout.git("config", "user.email", "test@example.invalid")
    return repository, checkout


def begin(stack, repository, checkout, mark):
    """Returns the chat, and the step that it is about to take."""
    chat = WorktreeChat.start(stack, checkout, f"echo {mark} > shipped.txt", title=f"Ship {mark[:6]}")
    chat.repository = repository
    chat.check()
    step = stack.dice.choice(["push", "merge"])
    if step == "merge":
        _open_pull(chat)
        _rested(chat)
        chat.complete(when_green=True)
    return chat, step


def set_going(chat, step):
    """Apart from `begin`, which takes so long that the round's other work would have come to rest."""
    _open_pull(chat) if step == "push" else _pass_job(chat)


def finish(chat):
    """As a person would: they ask again for whatever a fault has made fail."""
    for _ in range(MOST_STEPS):
        work = _rested(chat)
        if work.state == pb.WORK_STATE_MERGED:
            break
        with contextlib.suppress(TrussError):  # its host may have noticed something just now
            if work.pull.number:
                _pass_job(chat)
                chat.api.RefreshPull(worktree_id=chat.id)
                chat.complete(when_green=True)
                chat.until(lambda work: work.state == pb.WORK_STATE_MERGED or work.merge.failure, "the merge to end")
            else:
                _open_pull(chat)
    promises.gated_on_forge(chat, chat.repository)
    promises.seen_on_forge(chat, chat.repository)
    branch = chat.work.push.branch
    assert [pull.head_branch for pull in chat.repository.pulls()].count(branch) == 1, "once: it was opened twice"
    chat.api.DeleteSession(session_id=chat.chat_id)
    chat.until(lambda work: not work.tidying, "its folder to be tidied")


def _open_pull(chat):
    chat.api.PushWork(worktree_id=chat.id, commit=chat.work.verification.commit, pull={})


def _pass_job(chat):
    chat.repository.report_job(chat.work.verification.commit, "test", "passed")


def _rested(chat):
    return chat.until(lambda work: work.state in _RESTING, "the worktree to come to rest")
