"""Requests to GitHub for 50 open pull requests, on a fake GitHub, with polling 100 times as quick as usual."""

import time

from tests.bench._figures import Figure
from tests.support import fake_agent
from tests.support.cards import GOOD_WORK, SETTINGS
from tests.support.forges.github import GitHubWorld
from tests.support.forges.project import start_on
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.pull_pb2 import CI_STATE_PASSED

PULLS = 50
GITHUBS_LIMIT = 5000
POLL_SECONDS = 0.1
HOUR_SECONDS = 3600 * POLL_SECONDS / 10
HOURS = 4


def run(stack):
    stack.env["TRUSS_POLL_SECONDS"] = str(POLL_SECONDS)
    with GitHubWorld(stack.root / "forge") as world:
        repository, checkout = start_on(stack, world, {"truss.toml": SETTINGS})
        fake_agent.install(stack.api)
        commits = []
        for number in range(PULLS):
            chat = WorktreeChat.start(stack, checkout, f"{GOOD_WORK}; touch {number}", title=f"Idle {number}")
            commits.append(chat.check().verification.commit)
            stack.api.CloseSession(session_id=chat.chat_id)
            stack.api.PushWork(worktree_id=chat.id, commit=commits[-1], pull={})
            assert chat.rests(pb.WORK_STATE_READY).pull.number
            repository.report_job(commits[-1], "test", "running")
            world.spent.clear()

        def pulls():
            return [work.pull for work in stack.api.ListWork(page_size=PULLS).worktrees]

        def an_hour(hours):
            before = world.requests
            for _ in range(hours):
                world.spent.clear()  # as GitHub does each hour
                time.sleep(HOUR_SECONDS)
            assert not (problems := {pull.problem for pull in pulls()} - {""}), problems
            return round((world.requests - before) / hours)

        yield Figure(f"requests an hour, with jobs running on all {PULLS}", an_hour(1), "", under=GITHUBS_LIMIT)
        for commit in commits:
            repository.report_job(commit, "test", "passed")
        yield Figure("in the two hours after those have passed", an_hour(2), "", under=GITHUBS_LIMIT)
        yield Figure(f"idle, over {HOURS} hours", an_hour(HOURS), "", under=GITHUBS_LIMIT / 10)
        assert [pull.ci for pull in pulls()] == [CI_STATE_PASSED] * PULLS
