"""Chats in worktrees of their own, on a real hub, in real repositories."""

from pathlib import Path

from tests.support.cards import doing
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED

_PASSING = {
    *(pb.WORK_STATE_PREPARING, pb.WORK_STATE_SYNCING, pb.WORK_STATE_CHECKING, pb.WORK_STATE_PUSHING),
    *(pb.WORK_STATE_MERGE_QUEUED, pb.WORK_STATE_MERGING, pb.WORK_STATE_LANDING),
}


class WorktreeChat:
    def __init__(self, stack, project, session):
        self.stack, self.project = stack, project
        self.chat_id, self.id = session.id, session.worktree_id
        # What was shown when the word to merge was last given, and what its folder then had beyond that commit.
        self.shown, self.beyond = None, []

    @classmethod
    def start(cls, stack, project, *steps, title="Do the work", session=None, **choice):
        """`choice` has fields of WorktreeChoice, and `session` of CreateSessionRequest. Steps make its first turn."""
        fields = {"harness": "fake", "folder": project.root, "title": title, **(session or {})}
        chat = cls(stack, project, stack.api.CreateSession(worktree={"prompt": title, **choice}, **fields).session)
        return chat.run(*steps) if steps else chat

    @property
    def api(self):
        return self.stack.api

    @property
    def work(self):
        return self.api.GetWork(worktree_id=self.id).work

    @property
    def result(self):
        """What has its target, checks and merge, as a card has too."""
        return self.work

    @property
    def evidence(self):
        """Oldest first."""
        return self.api.ListEvidence(task_id=self.id).evidence[::-1]

    @property
    def worktree(self):
        assert Path(self.work.folder).is_dir()
        return Checkout(Path(self.work.folder))

    def send(self, *steps):
        return self.api.SendPrompt(session_id=self.chat_id, text=doing(*steps)).turn

    def run(self, *steps):
        turn = self.api.wait_turn(self.send(*steps))
        assert turn.state == TURN_STATE_COMPLETED, turn.error
        return self

    def until(self, condition, what):
        wait_for(lambda: condition(self.work), what, 120)
        return self.work

    def rests(self, state):
        """Waits until no host is at work on it, which must be in this state."""
        work = self.until(lambda work: work.state not in _PASSING and not work.tidying, "the worktree to come to rest")
        assert work.state == state, f"{pb.WorkState.Name(work.state)}: {work.reason}"
        return work

    def check(self, state=pb.WORK_STATE_READY, **fields):
        self.api.CheckWork(worktree_id=self.id, **fields)
        return self.rests(state)

    def sync(self, state=pb.WORK_STATE_OPEN, **fields):
        self.api.SyncWork(worktree_id=self.id, **fields)
        return self.rests(state)

    def restacked_on(self, below, state):
        """Waits until its own commits come after those of a chat, or of its target, and it is at rest in this state."""

        def is_there(work):
            if isinstance(below, str):
                behind = self.project.git("rev-list", f"{work.branch}..{below}")
                is_level = not (work.HasField("stack") or behind)
            else:  # the project may not have that chat's last commit yet
                is_level = work.stack.floor == below.worktree.git("rev-parse", "HEAD") and not work.stack.behind
            return is_level and work.state not in _PASSING

        self.until(is_there, "it to be restacked")
        return self.rests(state)

    def push(self, **fields):
        """Checks it first, if need be. It comes to rest ready, with a `failure` if that did not go through."""
        work = self.check() if self.work.state == pb.WORK_STATE_OPEN else self.work
        self.api.PushWork(worktree_id=self.id, commit=work.verification.commit, **fields)
        return self.rests(pb.WORK_STATE_READY)

    def complete(self, **fields):
        """Gives the word to merge what is shown."""
        work = self.work
        ready = work.state == pb.WORK_STATE_READY
        beyond = self.worktree.files_beyond(work.verification.commit) if ready else []
        self.api.MergeWork(**{"worktree_id": self.id, "commit": work.verification.commit, **fields})
        if ready:
            self.shown, self.beyond = work.verification, beyond
        return self

    def merge(self, **fields):
        """Checks it first, if need be."""
        if self.work.state == pb.WORK_STATE_OPEN:
            self.check()
        return self.complete(**fields).rests(pb.WORK_STATE_MERGED)

    def archive(self):
        self.api.UpdateSession(session_id=self.chat_id, archived=True)
        return self
