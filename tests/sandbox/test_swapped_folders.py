"""An agent makes a link of a folder after the node has judged a path through it."""

import os
from pathlib import Path

import pytest

from tests.support.checkout import Checkout
from truss_agent.features.checkpoints.restoring import Restoration
from truss_agent.features.git import commented_lines, discards
from truss_agent.machine.git.runner import Git
from truss_api.errors import TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_link.host_work_pb2 import FindLinesRequest

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    return Checkout(tmp_path.resolve() / "project").init({"sub/file": "committed\n"})


@pytest.fixture
def swap_after(project, tmp_path, monkeypatch):
    """Lets the agent strike when that function first returns. What its link leads to must stay as it is."""
    victim = Checkout(tmp_path / "victim")
    victim.write({"file": "secret\n"})

    def arm(owner, name):
        real = getattr(owner, name)

        def striking(*args, **options):
            result = real(*args, **options)
            if not os.path.lexists(project / "aside"):
                (project / "sub").rename(project / "aside")
                (project / "sub").symlink_to(victim.path)
            return result

        monkeypatch.setattr(owner, name, striking)

    yield arm
    assert (project / "sub").is_symlink()
    assert {path.name: path.read_text() for path in victim.path.iterdir()} == {"file": "secret\n"}


@pytest.mark.parametrize("step", [("_delete",), ("_write", b"restored\n", 0o644)])
def test_a_restore_stays_in_the_checkout(project, swap_after, step, monkeypatch):
    monkeypatch.setattr(Restoration, "_check_saved", lambda *_: None)
    swap_after(Restoration, "_check_saved")
    getattr(Restoration(Git(project.path), {}, project.path), step[0])("sub/file", *step[1:])


async def test_a_discard_stays_in_the_checkout(project, swap_after, tmp_path):
    project.write({"sub/file": "changed\n"})
    swap_after(discards.Discards, "_keep")
    with pytest.raises(TrussError, match="Cannot discard"):
        await discards.Discards(tmp_path / "kept").discard(Git(project.path), "sub/file")


async def test_a_comment_quotes_nothing_from_outside(project, swap_after):
    swap_after(Path, "is_relative_to")
    request = FindLinesRequest(folder=project.root, comments=[Comment(path="sub/file", line=1)])
    assert "secret" not in str(await commented_lines.find_lines(request))
