"""From an issue and a fork's pull request to a push, on each kind of forge."""

import pytest

from tests.forges.test_contract import world  # noqa: F401
from tests.forges.test_starting import attached, latest, propose
from tests.support import fake_agent
from tests.support.cards import doing
from tests.support.forges.project import start_on
from tests.support.forges.world import ME
from tests.support.refusal import refused
from truss_api.errors import Reason


@pytest.mark.slow
def test_a_forks_pull_request_is_finished_and_pushed_back(bare_stack, world):  # noqa: F811
    stack = bare_stack
    repository, project = start_on(stack, world, {"truss.toml": "checks = ['true']\n"})
    fake_agent.install(stack.api)
    issue = repository.open_issue("Refunds are rounded twice", "See `total`.")
    number, commit = propose(repository, {"half.txt": "half\n"}, by=ME, forked=True)

    stack.trussctl("run", "-H", "fake", "--from", str(number), "--issue", str(issue), doing("echo rest > rest.txt"))
    chat, work = latest(stack)
    assert list(attached(stack, chat)) == [f"pull-request-{number}.md", f"issue-{issue}.md"]
    assert (work.foreign, work.branch) == (False, "feature")

    stack.trussctl("worktree", "push", work.id)
    pushed = latest(stack)[1].push.commit
    fork_url = f"{repository.login_url().removesuffix(f'{repository.path}.git')}{work.pull.head_repository}.git"
    assert project.git("ls-remote", fork_url, "refs/heads/feature").split()[0] == pushed
    assert project.git("rev-parse", f"{pushed}^") == commit and not repository.tip("feature")

    world.down()
    try:
        with refused(Reason.FORGE_UNREACHABLE):
            stack.api.SendPrompt(session_id=chat.id, text="And this", tickets=[str(issue)])
    finally:
        world.up()
    assert len(stack.api.ListTurns(session_id=chat.id).turns) == 1
