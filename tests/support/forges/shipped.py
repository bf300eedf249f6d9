"""A chat's or a card's worktree with an open pull request."""

from tests.support.cards import GOOD_WORK, SETTINGS, Card, doing
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb

FILES = {"truss.toml": SETTINGS, "cart.py": "one\ntwo\nthree\n"}


class Shipped:
    def __init__(self, stack, world, folder, *, card=False, session=None, files=None):
        self.api = stack.api
        self.repository = world.create_repository(FILES | (files or {}))
        self.project = self.repository.clone_to(folder)
        if card:
            self.card = Card.add(stack, self.project, GOOD_WORK).ready()
            self.id, self.chat_id = self.card.id, self.card.task.lease.session_id
        else:
            self.chat = WorktreeChat.start(stack, self.project, GOOD_WORK, session=session)
            self.id, self.chat_id = self.chat.id, self.chat.chat_id
            self.chat.check()
        self.api.PushWork(worktree_id=self.id, commit=self.work.verification.commit, pull={"title": "Good work"})
        work = self.until(lambda work: work.state != pb.WORK_STATE_PUSHING, "the pull request to be opened")
        assert work.pull.number, work.reason
        self.number, self.first_commit = work.pull.number, work.pull.head_commit

    @property
    def work(self):
        return self.api.GetWork(worktree_id=self.id).work

    @property
    def tip(self):
        """On the forge."""
        return self.repository.tip(self.work.push.branch)

    @property
    def prompts(self):
        """All but the first."""
        return [turn.prompt.text for turn in self.api.ListTurns(session_id=self.chat_id).turns][1:]

    @property
    def comments(self):
        return {each.text: each for each in self.api.ListComments(worktree_id=self.id).comments}

    @property
    def failed_jobs(self):
        """The notices in its chat."""
        return [item for item in self.api.items(self.chat_id) if item.notice.HasField("failed_job")]

    def until(self, condition, what):
        wait_for(lambda: condition(self.work), what, 120)
        return self.work

    def refresh(self):
        return self.api.RefreshPull(worktree_id=self.id).work

    def report(self, name, state, **words):
        """Reports a job on the forge's tip, and returns once the hub has that."""
        tip = self.tip
        self.repository.await_branch(self.work.push.branch, tip)
        self.repository.report_job(tip, name, state, **words)
        return self.refresh()

    def fail(self, *steps, name="lint"):
        """The fake agent takes these steps if it is given the job."""
        return self.report(name, "failed", description=doing(*steps))

    def idle(self):
        return self.until(lambda work: not (work.agent_busy or work.keep_green.fixing), "it to be idle")
