"""Cards on a real hub, in real repositories."""

from pathlib import Path

from tests.support import fake_agent
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for
from truss_api.v1 import task_pb2 as pb

SETTINGS = 'checks = ["grep -q good work.txt"]\n'
GOOD_WORK = "echo good > work.txt"
_PASSING = {
    *(pb.TASK_STATE_QUEUED, pb.TASK_STATE_PREPARING, pb.TASK_STATE_RUNNING, pb.TASK_STATE_VERIFYING),
    *(pb.TASK_STATE_MERGE_QUEUED, pb.TASK_STATE_MERGING, pb.TASK_STATE_LANDING),
}


def new_project(folder, files=None):
    """A repository with an identity, whose check passes once `work.txt` says "good"."""
    project = Checkout(folder).init({"truss.toml": SETTINGS, ".gitignore": "*.local\n", **(files or {})})
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    return project


def doing(*steps):
    """The fake agent's script. A string is a shell command."""
    return fake_agent.script(*({"run": step} if isinstance(step, str) else step for step in steps))


class Card:
    def __init__(self, stack, project, task_id):
        self.stack, self.project, self.id = stack, project, task_id
        # What was shown when the word to merge was last given, and what its folder then had beyond that commit.
        self.shown, self.beyond = None, []

    @classmethod
    def add(cls, stack, project, *steps, title="Do the work", **draft):
        draft = {"folder": project.root, "title": title, "brief": {"prompt": doing(*steps)}, **draft}
        return cls(stack, project, stack.api.CreateTask(draft=draft).task.id)

    @property
    def api(self):
        return self.stack.api

    @property
    def task(self):
        return self.api.GetTask(task_id=self.id).task

    @property
    def result(self):
        """What has its target, checks and merge, as a chat's worktree has too."""
        return self.task

    @property
    def evidence(self):
        """Oldest first."""
        return self.api.ListEvidence(task_id=self.id).evidence[::-1]

    @property
    def prompts(self):
        return [turn.prompt.text for turn in self.api.ListTurns(session_id=self.task.lease.session_id).turns]

    @property
    def worktree(self):
        assert Path(self.task.folder).is_dir()
        return Checkout(Path(self.task.folder))

    def dispatch(self, harness="fake", **fields):
        self.api.DispatchTask(task_id=self.id, harness=harness, **fields)
        return self

    def reaches(self, state):
        wait_for(lambda: self.task.state == state, pb.TaskState.Name(state))
        return self.task

    def rests(self, state):
        """Waits until it needs a person, which must be in this state."""
        wait_for(lambda: self.task.state not in _PASSING, "the card to come to rest", 120)
        task = self.task
        assert task.state == state, f"{pb.TaskState.Name(task.state)}: {task.reason}"
        return task

    def ready(self, **fields):
        """Runs it up to Review."""
        self.dispatch(**fields).rests(pb.TASK_STATE_REVIEW)
        return self

    def complete(self, **fields):
        task = self.task
        in_review = task.state == pb.TASK_STATE_REVIEW
        has_folder = in_review and task.folder and Path(task.folder).is_dir()
        beyond = self.worktree.files_beyond(task.verification.commit) if has_folder else []
        self.api.CompleteTask(**{"task_id": self.id, "commit": task.verification.commit, **fields})
        if in_review:
            self.shown, self.beyond = task.verification, beyond
        return self

    def checked_again(self, before):
        """Waits until it is in Review with a later verification than this one."""
        wait_for(lambda: self.task.verification.job_id != before.job_id, "the card to be checked again", 120)
        return self.rests(pb.TASK_STATE_REVIEW).verification

    def merge(self, **fields):
        return self.complete(**fields).rests(pb.TASK_STATE_COMPLETE)

    def not_merged(self):
        """Completes it, and returns why it came back."""
        return self.complete().rests(pb.TASK_STATE_REVIEW).merge.failure
