import asyncio

import pytest

from tests.support.checkout import Checkout
from truss_agent.features.worktrees.pointers import survey
from truss_agent.machine.git.runner import Git


@pytest.fixture
def examine(tmp_path):
    """Commits a project and then a change to it, in which None deletes a file, and runs the rules on git's diff."""

    def run(before, change, checks=(), subfolder=""):
        project = Checkout(tmp_path / "project").init(before)
        base = project.git("rev-parse", "HEAD")
        for name in (name for name, content in change.items() if content is None):
            (project / name).unlink()
        commit = project.commit({name: content for name, content in change.items() if content is not None})
        git = Git.at_top(project.root)
        return asyncio.run(survey.examine(git, git, survey.Subject(base, base, commit, tuple(checks), subfolder)))

    return run


@pytest.fixture
def pointers(examine):
    def run(*args, **options):
        return [f"{each.path}:{each.line} {each.text}" for each in examine(*args, **options).pointers]

    return run
